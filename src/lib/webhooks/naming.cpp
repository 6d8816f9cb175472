#include "lib/webhooks/naming.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "event/identity.hpp"
#include "lib/webhooks/summaries.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxEventNameBytes = 128;
constexpr std::size_t kMaxIdBytes = 256;
constexpr std::size_t kMaxSummaryBytes = 200;
constexpr std::size_t kMaxTextBytes = 8 * kKiB;
constexpr std::size_t kDigestBytes = 16;

std::string digest_of(std::string_view bytes) {
  return to_hex(sha256(bytes).substr(0, kDigestBytes));
}

class Namer {
 public:
  Namer(const Provider& provider, const Webhook& webhook)
      : provider_(provider), webhook_(webhook), body_(webhook.fields) {}

  json::Object attributes(Instant now) {
    const Provider::Naming& naming = provider_.naming;
    const std::string& hook = webhook_.path.source;
    const bool is_known_sender =
        provider_.name != kAnyProvider && provider_.name != "standard_webhooks";
    type_ = first(naming.type, &Namer::name_in)
                .value_or(fmt::format("com.{}.event", is_known_sender ? provider_.name : hook));
    // Jira puts its own name before some of its events.
    if (const auto parts = split(type_, '.');
        !provider_.is_original && parts.size() > 3 && parts[1] == parts[2])
      type_.erase(parts[0].size(), parts[1].size() + 1);
    const auto id = identifier(naming.id);
    const auto source = first(naming.source);
    json::Object all;
    all.add("specversion", "1.0")
        .add("id", id ? *id : random_uuid())
        .add("source", source.value_or(webhook_.path.text()))
        .add("type", type_)
        .add("time", format_time(now))
        .add("kitesummary", summary());
    if (const auto key = identifier(naming.duplicate_key)) {
      all.add(kIdScope, kReplacesId + digest_of(hook + "/" + *key));
    } else if (source) {
      // Another kite that posts here may have had the event on two hooks of its own.
      const std::string earlier = percent_decode(find_header(webhook_.headers, "ce-kiteidscope"));
      all.add(kIdScope,
              earlier.empty() || earlier.starts_with(kReplacesId) ? hook : earlier + "/" + hook);
    }
    if (const auto action = first(naming.action, &Namer::name_in)) all.add("kiteaction", *action);
    if (const auto actor = first(naming.actor, &Namer::word_in))
      all.add("kiteactor", clip(*actor, kMaxIdBytes));
    return all;
  }

 private:
  using Reader = std::optional<std::string> (Namer::*)(json::View) const;

  json::View look_up(Template::Path path, std::string& made) const {
    const std::string& root = path.front();
    const Template::Path rest = path.subspan(1);
    if (root == "body" && !rest.empty() && body_.view().is(json::Kind::object))
      return Template::follow(body_[rest.front()], rest.subspan(1));
    if (root == "body" || root == "query")
      return Template::follow(root == "body" ? webhook_.fields : webhook_.query, rest);
    const std::string name = rest.size() == 1 ? to_lower(rest.front()) : "";
    std::string text;
    if (root == "headers") text = find_header(webhook_.headers, name);
    if (root == "hook") text = webhook_.path.source;
    if (root == "digest") text = digest_of(webhook_.body);
    if (root == "words" && name == "stripe") text = stripe_summary(body_);
    if (root == "words" && name == "github" && !type_.ends_with(".event"))
      text = github_summary(type_.substr(type_.rfind('.') + 1), body_);
    return text.empty() ? json::View() : json::View(made = json::quote(text));
  }

  std::optional<std::string> word_in(json::View value) const {
    if (!value.has_value() || value.kind() >= json::Kind::array || value.equals(""))
      return std::nullopt;
    return value.word();
  }

  std::optional<std::string> text_in(json::View value) const {
    return provider_.is_original && value.is(json::Kind::number) ? std::nullopt : word_in(value);
  }

  /// Fit for a type: a `/`, as in Shopify's `orders/create`, would stop a glob.
  std::optional<std::string> name_in(json::View value) const {
    auto name = text_in(value);
    if (!name || name->size() > kMaxEventNameBytes) return std::nullopt;

    for (char& c : *name) {
      if (c == '/' || (c == ':' && !provider_.is_original)) c = '.';
      if (c <= ' ' || c > '~') c = '_';
    }
    return name;
  }

  std::optional<std::string> fill(const Template& text, Reader read) const {
    return text.fill(
        std::bind_front(&Namer::look_up, this),
        [&](json::View value, std::string_view) { return (this->*read)(value); }, kMaxTextBytes);
  }

  std::optional<std::string> first(const Provider::Choices& choices,
                                   Reader read = &Namer::text_in) const {
    for (const Template& choice : choices) {
      if (auto text = fill(choice, read); text && !text->empty()) return text;
    }
    return std::nullopt;
  }

  std::optional<std::string> identifier(const Provider::Choices& choices) const {
    const auto reads_item = [](const Template::Part& hole) {
      return !hole.is_condition && (hole.steps.front() == "body" || hole.path == "digest");
    };
    for (const Template& choice : choices) {
      const auto id = fill(choice, &Namer::text_in);
      if (!id || id->empty()) continue;
      // Not cut, which would make different ids the same.
      if (id->size() > kMaxIdBytes) break;
      const bool is_shared = webhook_.item && std::ranges::none_of(choice.holes(), reads_item);
      return is_shared ? fmt::format("{}/{}", *id, *webhook_.item) : id;
    }
    return std::nullopt;
  }

  std::string summary() const {
    const std::string text = first(provider_.naming.summary, &Namer::word_in).value_or("");
    std::string line(trim(trim(text).substr(0, trim(text).find_first_of("\r\n"))));
    if (line.empty()) {
      line = type_.substr(type_.starts_with("com.") ? 4 : 0);
      if (contains(line, ".")) line[line.find('.')] = ' ';
    }
    return clip(line, kMaxSummaryBytes);
  }

  const Provider& provider_;
  const Webhook& webhook_;
  json::Index body_;
  std::string type_;
};

}  // namespace

json::Object attributes_for(const Provider& provider, const Webhook& webhook, Instant now) {
  return Namer(provider, webhook).attributes(now);
}

}  // namespace kite
