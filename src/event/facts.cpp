#include "event/facts.hpp"

namespace kite {

std::string_view without_action(std::string_view type) {
  if (!type.starts_with(kGithubPrefix)) return type;
  return type.substr(0, type.find('.', kGithubPrefix.size()));
}

std::string_view Facts::short_type() const { return without_action(event_->type()); }

const std::string& Facts::long_type() {
  const std::string& type = event_->type();
  if (!long_type_) {
    long_type_ = type;
    if (type.starts_with(kGithubPrefix) && short_type() == type) {
      const std::string action = event_->data()["action"].text();
      if (!action.empty()) *long_type_ += "." + action;
    }
  }
  return *long_type_;
}

const std::string& Facts::actor() {
  if (!actor_) actor_ = event_->data()["sender"]["login"].text();
  return *actor_;
}

const std::string& Facts::ref() {
  if (!ref_) ref_ = event_->data()["ref"].text();
  return *ref_;
}

json::View Facts::field(std::string_view name, const FieldPath& path) {
  const auto [entry, is_new] = fields_.try_emplace(name);
  if (is_new) entry->second = path.find(*event_);
  return entry->second;
}

}  // namespace kite
