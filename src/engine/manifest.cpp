#include "engine/manifest.hpp"

#include <set>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "delivery/policy.hpp"
#include "filters/stages.hpp"
#include "manifest/reader.hpp"
#include "queue/location.hpp"
#include "sinks/registry.hpp"
#include "sources/source.hpp"

namespace kite {
namespace {

template <typename Kinds>
std::vector<Variant> declarations_of(const Kinds& kinds) {
  std::vector<Variant> declarations;
  declarations.reserve(kinds.size());
  for (const auto& kind : kinds) declarations.push_back(kind.declaration);
  return declarations;
}

/// An entry of a list is named after its type unless it says otherwise.
std::vector<NamedSetting> named(const Setting& list) {
  std::vector<NamedSetting> all;
  for (const Setting& item : list.items()) {
    if (item) all.push_back({item["name"].optional_text().value_or(item["type"].text()), &item});
  }
  return all;
}

void check_names_differ(const Setting& list, Diagnostics& diagnostics) {
  std::set<std::string> seen;
  for (const auto& [name, setting] : named(list)) {
    if (!seen.insert(name).second) {
      diagnostics.error(
          *setting, fmt::format(R"(another entry is named "{}" too; give each a "name")", name));
    }
  }
}

Type sources_type() {
  const Type source = types::variant(
      "Source", {{"name", types::text(), "For logs and the queue. Without it, the type."}},
      declarations_of(source_kinds()));
  return types::checked(types::list(source, 1), check_names_differ);
}

Type queue_type() {
  return types::object(
      "Queue",
      {{"path", types::text("path"), "The file. Without it, one named after the manifest."},
       {"retention", types::duration(Millis(0)), "How long delivered and filtered events stay.",
        R"("7d")"},
       {"dead_letter_retention", types::duration(Millis(0)), "How long dead letters stay.",
        R"("30d")"},
       {"max_size", types::count(1), "The most events to hold. Waiting ones are never removed."}});
}

Type declare_manifest() {
  return types::object(
      "Manifest", {{.name = "name",
                    .type = types::text(),
                    .help = "Names the queue, and this client at the relay.",
                    .required = true},
                   {"sources", sources_type(), "Where events come from.", R"([{"type": "relay"}])"},
                   subscriptions_option(),
                   filters_option(),
                   enrichment_option(),
                   scoring_option(),
                   {.name = "sink",
                    .type = types::variant("Sink", lane_options(), declarations_of(sink_kinds())),
                    .help = "Where events go.",
                    .required = true},
                   {"queue", queue_type(), "Where events are kept, and for how long.", "{}"},
                   {"$schema", types::any("string"), "For editors; kite ignores it."}});
}

}  // namespace

const Type& manifest_type() {
  static const Type type = declare_manifest();
  return type;
}

Manifest Manifest::load(const std::string& path) {
  std::string text;
  try {
    text = read_text_file(path, kMaxManifestBytes);
  } catch (const Error& error) {
    throw UsageError("{}", error.what());
  }
  return parse(text, path);
}

Manifest Manifest::parse(const std::string& text, const std::string& file_name) {
  Diagnostics diagnostics;
  Manifest manifest;
  manifest.root_ =
      std::make_shared<const Setting>(read_settings(text, manifest_type(), diagnostics));
  manifest.warnings_ = diagnostics.lines(file_name, text);
  if (diagnostics.count(Severity::error) > 0) {
    throw ManifestError("{}", join(manifest.warnings_, "\n"));
  }
  return manifest;
}

std::string Manifest::queue_path() const {
  const Setting& path = (*root_)["queue"]["path"];
  return path ? path.text() : queue::default_path(name());
}

queue::Retention Manifest::retention() const {
  const Setting& queue = (*root_)["queue"];
  queue::Retention retention{queue["retention"].duration(),
                             queue["dead_letter_retention"].duration()};
  if (queue["max_size"]) retention.max_size = static_cast<std::int64_t>(queue["max_size"].count());
  return retention;
}

std::shared_ptr<const Pipeline> Manifest::build_pipeline() const {
  const Setting& root = *root_;
  std::vector<RoutedSink> routed;
  for (const auto& [name, setting] : sinks()) {
    routed.push_back({name, (*setting)["importance"].choice<Importance>()});
  }
  auto pipeline = std::make_shared<Pipeline>();
  add_subscriptions(*pipeline, root["subscriptions"]);
  add_dedup(*pipeline, root["scoring"]["dedup"]);
  add_filters(*pipeline, root["filters"]);
  add_enrichment(*pipeline, root["enrichment"]);
  add_scoring(*pipeline, root["scoring"]);
  add_routes(*pipeline, std::move(routed));
  return pipeline;
}

std::vector<NamedSetting> Manifest::sinks() const { return {{"default", &(*root_)["sink"]}}; }

std::vector<NamedSetting> Manifest::sources() const { return named((*root_)["sources"]); }

}  // namespace kite
