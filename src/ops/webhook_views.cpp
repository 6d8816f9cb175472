// Operations that show webhooks as their senders see them: the request, and the relay.

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "event/body.hpp"
#include "event/form.hpp"
#include "json/check.hpp"
#include "lib/relay/api_key.hpp"
#include "lib/relay/stored_hook.hpp"
#include "lib/webhooks/provider.hpp"
#include "lib/webhooks/request.hpp"
#include "ops/arguments.hpp"
#include "ops/queue_manifest.hpp"
#include "queue/payloads.hpp"
#include "queue/readers.hpp"
#include "queue/records.hpp"

namespace kite::ops {
namespace {

/// Linux takes no longer argument than 128 KiB.
constexpr std::size_t kMaxArgumentBytes = 100 * kKiB;

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

bool is_safe_to_paste(std::string_view text) { return printable(text) == text; }

/// Nothing if the manifest has errors, which the other views do not depend on.
std::optional<Manifest> readable_manifest(const Context& context) {
  try {
    const auto file = QueueManifest::of(context);
    return file ? std::optional(file->read(file->text())) : std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

std::string curl_command(const Context& context, const Event& event, const Body& body) {
  const auto manifest = readable_manifest(context);
  const std::string address =
      manifest ? manifest->gateway().address : std::string(kDefaultGatewayAddress);
  const std::string query = event.member("kitequery").text();
  const std::string url = fmt::format(
      "http://{}/hooks/{}{}", ListenAddress::parse(address).for_dialling().text(),
      url_encode(event.attribute("kitehook").value_or(std::string(source_name(event.type())))),
      query.empty() || !is_safe_to_paste(query) ? "" : "?" + query);
  std::vector<std::string> lines{"curl --globoff " + shell_word(url)};
  Headers headers = original_headers(event);
  set_header(headers, "content-type", body.content_type);
  for (const auto& [name, value] : headers) {
    if (is_header_name(name) && !is_not_forwarded(name) && is_safe_to_paste(value))
      lines.push_back("-H " + shell_word(trim(value).empty() ? name + ";"
                                                             : fmt::format("{}: {}", name, value)));
  }
  if (body.bytes.size() < kMaxArgumentBytes &&
      std::ranges::all_of(split(body.bytes, '\n'), is_safe_to_paste)) {
    lines.push_back("--data-raw " + shell_word(body.bytes));
  } else {
    lines.insert(lines.begin(),
                 fmt::format("printf %s {} | base64 -d |", shell_word(to_base64(body.bytes))));
    lines.emplace_back("--data-binary @-");
  }
  return join(lines, " \\\n  ");
}

json::Value request(Context& context, const Setting& arguments) {
  const Seq seq = require_seq("SEQ", arguments["seq"].word());
  const auto bytes =
      context.read([&](queue::Queue& queue) { return queue::read_payload(queue, seq); });
  if (!bytes) throw NotFound("there is no event #{}, or it is damaged", seq);
  const EventPtr event = is_valid_event(*bytes) ? parse_event(*bytes) : nullptr;
  const Body body = event ? body_of(*event) : Body{*bytes};
  json::Object headers;
  for (const auto& [name, value] : event ? original_headers(*event) : Headers())
    headers.add(name, value);
  const bool is_cut = body.bytes.size() > max_bytes_in(arguments);
  const std::string shown = clip(body.bytes, max_bytes_in(arguments));
  const bool is_text = json::is_utf8(shown);
  return json::Object()
      .add("content_type", json::or_null(body.content_type))
      .add("bytes", body.bytes.size())
      .add("headers", headers)
      .add("query", event ? event->attribute("kitequery") : std::nullopt)
      .add("body", is_text ? json::Value(shown) : json::Value())
      .add("body_base64",
           is_text ? json::Value() : to_base64(body.bytes.substr(0, max_bytes_in(arguments))))
      .add("truncated", is_cut)
      .add("curl",
           event && !is_cut ? json::Value(curl_command(context, *event, body)) : json::Value());
}

json::Array hooks_json(const Context& context, const queue::Records::Map& records) {
  json::Array hooks;
  const auto manifest = readable_manifest(context);
  for (const auto& [name, setting] : manifest ? manifest->sources() : std::vector<NamedSetting>()) {
    if (!Provider::rows()[(*setting)["type"].text()].has_value()) continue;
    hooks.add(
        json::Object()
            .add("id", name)
            .add("source", name)
            .add("active", true)
            .add("webhook_secret_configured", (*setting)["secret_env"] || (*setting)["verify"])
            .add("endpoint", "/hooks/" + name));
  }
  for (const std::string& record : queue::Records::under(records, relay::kHookRecords))
    hooks.add(relay::StoredHook::from_record(json::View(record)).to_json());
  return hooks;
}

json::Value show_relay(Context& context, const Setting& /*arguments*/) {
  const queue::Records::Map records = context.read(queue::Records::read_all);
  std::map<std::string, relay::ApiKey> keys{{"", relay::ApiKey::of_owner()}};
  json::Array listed_keys;
  for (const std::string& record : queue::Records::under(records, relay::kKeyRecords)) {
    const auto key = relay::ApiKey::from_record(json::View(record));
    listed_keys.add((keys[key.id] = key).to_json());
  }
  const std::string refusals = context.live(LiveReport::refusals);
  json::Array clients;
  for (Reader& reader :
       context.read([](queue::Queue& queue) { return queue::list_readers(queue); })) {
    reader.is_connected = reader.is_connected && !refusals.empty();
    clients.add(relay::client_json(reader, &keys[reader.key], wall_time()));
  }
  return json::Object()
      .add("hooks", hooks_json(context, records))
      .add("refused", json::View(refusals))
      .add("clients", clients)
      .add("keys", listed_keys);
}

}  // namespace

Operations webhook_operations() {
  return {{"queue.request",
           "Show the request that an event was made from, as a curl command",
           {seq_argument(), max_bytes_argument()},
           request},
          {"relay.show", "List hooks, refused requests, clients and keys", {}, show_relay}};
}

}  // namespace kite::ops
