#include "sinks/mcp/catalog.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "sinks/mcp/match.hpp"

namespace kite::mcp {
namespace {

struct Tool {
  std::string_view name;
  std::string_view title;
  std::string_view description;
  std::string_view schema;
  bool read_only = true;
  bool takes_rule = false;
};

constexpr std::array<Tool, 4> kTools{{
    {"list_events", "List events", "Lists the visible events, newest first, without their data.",
     R"({"type": "object", "additionalProperties": false, "properties": {
       "source": {"type": "string", "description": "Only events whose source contains this."},
       "type": {"type": "string", "description": "Only events whose type contains this."},
       "importance": {"type": "string", "enum": ["low", "normal", "high", "critical"],
                      "description": "Only events of this level or above."},
       "limit": {"type": "integer", "minimum": 1, "default": 20,
                 "description": "How many to return, at most 100."}}})",
     true, true},
    {"get_event", "Read an event",
     "Gives one event, by id or seq, with its data and enrichment. For a large event, pick one "
     "field with path.",
     R"({"type": "object", "additionalProperties": false, "properties": {
       "id": {"type": "string", "description": "The event's id. Give this or seq."},
       "seq": {"type": "integer", "description": "The event's seq, which is never ambiguous."},
       "path": {"type": "string",
                "description": "Return only this field, as value: data.commits[0].message"},
       "offset": {"type": "integer", "minimum": 0, "description":
         "Return the field's JSON text in slices. Start at 0, then pass next_offset."}}})"},
    {"wait_for_events", "Wait for events",
     "Returns the events after a cursor, oldest first, as soon as there are any, or none at the "
     "time-out. Pass the cursor of each result to the next call. A cursor outlasts a restart of "
     "kite, but unacknowledged events then come again: know them by seq.",
     R"({"type": "object", "additionalProperties": false, "properties": {
       "after": {"type": "string", "description":
         "The cursor of the last result. Without it, start at the oldest visible event."},
       "timeout_seconds": {"type": "number", "minimum": 0, "default": 30,
                           "description": "How long to wait, at most 300."},
       "limit": {"type": "integer", "minimum": 1, "default": 20,
                 "description": "How many to return, at most 100."}}})",
     true, true},
    {"ack_events", "Acknowledge events",
     "Marks events as handled, which takes them out of the inbox and makes room for later ones. "
     "Call it only when the work for them is done.",
     R"({"type": "object", "additionalProperties": false, "required": ["seqs"], "properties": {
       "seqs": {"type": "array", "items": {"type": "integer"},
                "description": "The seq of each event."}}})",
     false},
}};

constexpr std::string_view kPromptName = "triage_events";
constexpr std::string_view kPromptDescription = "Go through the events and say which need action.";

json::Object schema_of(const Tool& tool) {
  json::Object schema;
  json::Object properties;
  for (const auto& [key, value] : json::View(tool.schema).members()) {
    if (!key.equals("properties")) schema.add(key.text(), value);
  }
  for (const auto& [key, value] : json::View(tool.schema)["properties"].members())
    properties.add(key.text(), value);
  if (tool.takes_rule) {
    properties.add("match", json::Object()
                                .add("type", "object")
                                .add("description", "Only events that fit every key of this rule.")
                                .add("additionalProperties", false)
                                .add("properties", rule_properties()));
  }
  return schema.add("properties", properties);
}

json::Array tools(Features features) {
  json::Array all;
  for (const Tool& tool : kTools) {
    const bool is_idle = !tool.read_only && !features.ack;
    const std::string_view description =
        is_idle ? "Not needed here: this server keeps no inbox, so events need no acknowledgement."
                : tool.description;
    all.add(json::Object()
                .add("name", tool.name)
                .add("title", tool.title)
                .add("description", fmt::format("{}{}", description, kUntrusted))
                .add("inputSchema", schema_of(tool))
                .add("annotations", json::Object()
                                        .add("readOnlyHint", tool.read_only)
                                        .add("destructiveHint", false)
                                        .add("idempotentHint", true)
                                        .add("openWorldHint", tool.read_only)));
  }
  return all;
}

json::Array one_resource(std::string_view key, std::string_view uri, std::string_view name,
                         std::string_view description) {
  return json::Array().add(json::Object()
                               .add(key, uri)
                               .add("name", name)
                               .add("description", fmt::format("{}{}", description, kUntrusted))
                               .add("mimeType", "application/json"));
}

std::string instructions(Features features) {
  std::string text =
      "kite relays webhook events. Use list_events to look, wait_for_events to wait for more, and "
      "get_event to read one.";
  if (features.ack) {
    text +=
        " An event stays in the inbox until ack_events names it, so call that once it is handled.";
  }
  if (features.channel) {
    text += " A channel message is only a hint that events are there: read them with the tools.";
  }
  return text.append(kUntrusted);
}

json::Object introduction(Features features, bool is_modern) {
  const json::Object empty;
  json::Object capabilities;
  capabilities.add("tools", empty)
      .add("resources", json::Object().add("subscribe", true))
      .add("prompts", empty)
      .add("completions", empty);
  // A modern log message belongs to one request, and an arriving event belongs to none.
  if (!is_modern) capabilities.add("logging", empty);
  if (is_modern)
    capabilities.add("extensions", json::Object().add("io.modelcontextprotocol/events",
                                                      json::Object().add("listChanged", true)));
  if (features.channel)
    capabilities.add("experimental", json::Object().add("claude/channel", empty));
  return json::Object()
      .add("capabilities", capabilities)
      .add("instructions", instructions(features));
}

}  // namespace

json::Object initialize_result(Features features, std::string_view requested_version) {
  const bool is_known = is_one_of(requested_version, kLegacyVersions);
  return introduction(features, false)
      .add("protocolVersion", is_known ? requested_version : kLegacyVersions.front())
      .add("serverInfo", server_info());
}

Answer discover(Features features, const Message& request) {
  // Claude Code registers a channel only after `initialize`, and this sends a client there.
  if (features.channel) {
    return error_answer(request.id(), {Code::method_not_found, "a channel starts with initialize"});
  }
  if (request.fault()) return error_answer(request.id(), *request.fault());
  if (!request.is_modern()) {
    return error_answer(
        request.id(),
        {Code::invalid_params,
         fmt::format("server/discover needs the protocol version {} in _meta", kModernVersion)});
  }
  return result_answer(request,
                       introduction(features, true).add("supportedVersions", all_versions()));
}

std::optional<json::Object> listing(Features features, std::string_view method) {
  json::Object result;
  if (method == "tools/list") return result.add("tools", tools(features));
  if (method == "resources/list") {
    return result.add("resources", one_resource("uri", kRecentUri, "recent-events",
                                                "The newest events, without their data."));
  }
  if (method == "resources/templates/list") {
    return result.add("resourceTemplates", one_resource("uriTemplate", kEventUriTemplate, "event",
                                                        "One event, with its data."));
  }
  if (method == "prompts/list") {
    return result.add(
        "prompts",
        json::Array().add(
            json::Object().add("name", kPromptName).add("description", kPromptDescription)));
  }
  return std::nullopt;
}

std::optional<json::Object> prompt(Features features, std::string_view name) {
  if (name != kPromptName) return std::nullopt;
  const std::string text = fmt::format(
      "Call list_events, read those that may matter with get_event, and tell me which need action "
      "and why, the most important first.{}{}",
      features.ack ? " Then ask me which to acknowledge with ack_events." : "", kUntrusted);
  const json::Object content = json::Object().add("type", "text").add("text", text);
  return json::Object()
      .add("description", kPromptDescription)
      .add("messages",
           json::Array().add(json::Object().add("role", "user").add("content", content)));
}

std::string input_schema(std::string_view tool) {
  for (const Tool& known : kTools) {
    if (known.name == tool) return schema_of(known).text();
  }
  return {};
}

}  // namespace kite::mcp
