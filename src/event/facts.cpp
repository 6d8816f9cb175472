#include "event/facts.hpp"

#include "event/registry.hpp"

namespace kite {

namespace {

const TypeConvention* convention_of(std::string_view type) {
  for (const TypeConvention& convention : kTypeConventions) {
    if (type.starts_with(convention.prefix)) return &convention;
  }
  return nullptr;
}

}  // namespace

std::string_view without_action(std::string_view type) {
  const TypeConvention* convention = convention_of(type);
  return convention != nullptr ? type.substr(0, type.find('.', convention->prefix.size())) : type;
}

std::string_view Facts::short_type() const { return without_action(event_->type()); }

const std::string& Facts::long_type() {
  const std::string& type = event_->type();
  if (!long_type_) {
    long_type_ = type;
    std::string action = event_->member("kiteaction").text();
    if (const TypeConvention* convention = convention_of(type); convention != nullptr)
      action = short_type() == type ? data()[convention->action_field].text() : "";
    if (!action.empty()) *long_type_ += "." + action;
  }
  return *long_type_;
}

const json::Index& Facts::data() { return data_ ? *data_ : data_.emplace(event_->fields()); }

const std::string& Facts::actor() {
  if (!actor_) actor_ = event_->member("kiteactor").string();
  if (!actor_) actor_ = data()["sender"]["login"].text();
  return *actor_;
}

const std::string& Facts::ref() {
  if (!ref_) ref_ = data()["ref"].text();
  return *ref_;
}

json::View Facts::field(std::string_view name, const FieldPath& path) {
  const auto [entry, is_new] = fields_.try_emplace(name);
  if (is_new) entry->second = path.find(*event_);
  return entry->second;
}

}  // namespace kite
