// Starting up, and passing news between the parts. Stopping is in engine_stop.cpp.
#include "engine/engine.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "engine/stored_ledger.hpp"
#include "json/build.hpp"
#include "queue/deliveries.hpp"
#include "queue/events.hpp"
#include "sinks/registry.hpp"
#include "sources/file.hpp"

namespace kite {
namespace {

std::string stored_client_id(queue::Queue& queue, const std::string& manifest_name) {
  if (auto id = queue.state("engine", "client_id")) return *id;
  std::string id = manifest_name + "-" + to_hex(random_bytes(6));
  queue.set_state("engine", "client_id", id);
  return id;
}

}  // namespace

Engine::Engine(Loop& loop, Manifest manifest, std::unique_ptr<queue::Queue> queue,
               const std::optional<std::string>& input)
    : loop_(loop),
      manifest_(std::move(manifest)),
      pipeline_(manifest_.build_pipeline()),
      queue_path_(queue->path()),
      client_id_(stored_client_id(*queue, manifest_.name())),
      reads_file_(input.has_value()),
      review_timer_(loop.timer([this] { review(); })),
      deadline_timer_(loop.timer([this] {
        if (phase_ == Phase::running) {
          review();
        } else if (phase_ == Phase::closing_sources) {
          loop_.stop();
        } else {
          enter(static_cast<Phase>(static_cast<int>(phase_) + 1));
        }
      })),
      storage_(loop, std::move(queue), std::bind_front(&Engine::storage_trouble, this)),
      intake_(loop, storage_, {pipeline_, manifest_.retention().max_size},
              {std::bind_front(&Engine::admitted, this), [this] { apply_back_pressure(); }}),
      enricher_(loop, storage_, pipeline_, std::bind_front(&Engine::enriched, this)),
      sweeper_(loop, storage_, manifest_.retention(), pipeline_->dedup_window,
               [this](const std::vector<Seq>& seqs) {
                 removed_dead_letters(seqs, "past dead_letter_retention");
               }) {
  try {
    control_.emplace(loop, queue::control_socket_path(queue_path_),
                     std::bind_front(&Engine::answer, this));
  } catch (const Error& error) {
    // Some file systems cannot hold a socket, and that need not stop the events.
    log::warn("other commands cannot reach this kite: {}", error.what());
  }
  open_sinks();
  open_sources(input);
  // Last, because it may make dead letters, and a start that fails must change nothing.
  register_sinks();
}

Engine::~Engine() = default;

void Engine::open_sinks() {
  for (const NamedSetting& sink : manifest_.sinks()) {
    SinkStore& store = *stores_.emplace_back(sink_store(storage_, sink.name));
    const auto open = [&](SinkHost& host) {
      return kind_of(sink_kinds(), *sink.setting)
          .open(*sink.setting, {loop_, host, store, sink.name});
    };
    lanes_.push_back(std::make_unique<Lane>(
        sink.name, *sink.setting, loop_,
        stored_ledger(storage_, sink.name, std::bind_front(&Engine::settled, this)), open,
        Lane::Listener{[this] { review_soon(); },
                       [this] {
                         if (phase_ == Phase::running) stop(Ending::abandoned);
                       }}));
  }
}

void Engine::open_sources(const std::optional<std::string>& input) {
  const auto context = [this](const std::string& name) {
    return SourceContext{loop_,
                         *this,
                         name,
                         pipeline_->scopes,
                         client_id_,
                         [this](std::string_view counter) { counters_.add(counter); },
                         manifest_.acks_when_settled()};
  };
  if (input) {
    sources_.push_back({"input", open_file_source(*input, context("input"))});
    return;
  }
  for (const auto& [name, setting] : manifest_.sources()) {
    sources_.push_back({name, kind_of(source_kinds(), *setting).open(*setting, context(name))});
  }
}

void Engine::register_sinks() {
  std::vector<queue::SinkEntry> entries;
  for (const auto& [name, setting] : manifest_.sinks()) {
    entries.push_back({name, (*setting)["type"].text()});
  }
  storage_.write(
      [entries, now = loop_.now()](queue::Queue& queue) {
        queue::release_enriching(queue);
        return queue::register_sinks(queue, entries, now);
      },
      [this](const std::vector<queue::Orphans>& all) {
        for (const auto& [sink, count] : all) {
          log::warn(
              "sink {} is no longer in the manifest: {} that waited for it became dead letters",
              sink, plural(static_cast<std::uint64_t>(count), "event"));
        }
      });
  enricher_.wake();
}

void Engine::admitted(const Admitted& batch, std::span<Arrival> arrivals) {
  removed_dead_letters(batch.removed_dead_letters, "to stay within max_size");
  if (batch.removed_for_disk > 0 && counters_["removed_for_disk"] == 0) {
    log::warn("the disk is nearly full, so finished events are removed before their time");
  }
  if (batch.removed_for_disk > 0) counters_.add("removed_for_disk", batch.removed_for_disk);
  counters_.add("received", arrivals.size());
  std::optional<Seq> lowest_ready;
  bool any_pending = false;
  for (std::size_t i = 0; i < arrivals.size(); ++i) {
    const Receipt& receipt = batch.receipts[i];
    if (receipt.kind == Receipt::Kind::invalid) {
      log::error("#{} is a dead letter: {}", receipt.seq, receipt.reason);
    }
    if (receipt.kind == Receipt::Kind::unsubscribed) {
      counters_.add("unsubscribed");
    } else if (receipt.kind == Receipt::Kind::redelivered) {
      counters_.add("redelivered");
    } else if (is_settled(receipt.status)) {
      counters_.add(name_of(receipt.status));
    } else if (receipt.status == Status::ready) {
      lowest_ready = std::min(lowest_ready.value_or(receipt.seq), receipt.seq);
    } else {
      any_pending = true;
    }
    if (arrivals[i].on_stored) arrivals[i].on_stored(receipt);
  }
  if (lowest_ready) wake_lanes(*lowest_ready);
  if (any_pending) enricher_.wake();
}

void Engine::enriched(std::span<const Outcome> outcomes) {
  // Whatever became of it, the events behind it are now free to go.
  for (const Outcome& outcome : outcomes) wake_lanes(outcome.seq);
  settled(outcomes);
}

void Engine::settled(std::span<const Outcome> outcomes) {
  for (const Outcome& outcome : outcomes) {
    if (!is_settled(outcome.status)) continue;
    counters_.add(name_of(outcome.status));
    for (const NamedSource& named : sources_) named.source->settled(outcome.seq);
  }
  if (!outcomes.empty()) intake_.retry();
  review_soon();
}

void Engine::removed_dead_letters(const std::vector<Seq>& seqs, std::string_view why) {
  if (seqs.empty()) return;
  counters_.add("dead_letters_removed", seqs.size());
  log::warn("removed {} {}, from #{}", plural(seqs.size(), "dead letter"), why, seqs.front());
}

void Engine::storage_trouble(const std::optional<std::string>& trouble) {
  storage_trouble_ = trouble;
  if (trouble) {
    log::warn("intake paused: cannot write to {}", *trouble);
  } else {
    log::info("intake resumed: the queue can be written again");
  }
  review_soon();
}

void Engine::reopen_sinks() {
  for (const auto& lane : lanes_) lane->reopen();
}

void Engine::wake_lanes(Seq lowest) {
  for (const auto& lane : lanes_) lane->wake(lowest);
}

void Engine::apply_back_pressure() {
  for (const NamedSource& named : sources_) {
    named.source->set_paused(phase_ != Phase::running || intake_.is_full());
  }
  review_soon();
}

void Engine::answer(json::View request, const ControlServer::Reply& reply) const {
  if (!request["command"].equals("status"))
    throw Error("the running kite does not know that command");
  reply(status());
}

std::string Engine::status() const {
  const std::string paused = storage_trouble_.value_or(intake_.blocked_by());
  bool ready = phase_ == Phase::running && paused.empty();
  json::Array sources;
  for (const auto& [name, source] : sources_) {
    const SourceStatus own = source->status();
    ready = ready && own.ready;
    sources.add(json::Object().add("name", name).add("ready", own.ready).add("state", own.state));
  }
  json::Array sinks;
  for (const auto& lane : lanes_) {
    sinks.add(json::Object()
                  .add("name", lane->name())
                  .add("state", lane->outage().since() ? "unavailable"
                                : lane->idle()         ? "idle"
                                                       : "delivering")
                  .add("last_error", json::or_null(lane->last_error())));
  }
  json::Object counters;
  for (const auto& [name, total] : counters_.all()) counters.add(name, total);
  return json::Object()
      .add("ready", ready)
      .add("intake_paused", json::or_null(paused))
      .add("sources", sources)
      .add("sinks", sinks)
      .add("counters", counters)
      .text();
}

}  // namespace kite
