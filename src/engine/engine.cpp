// Passing news between the parts. engine_reload.cpp sets them up, and engine_stop.cpp ends them.
#include "engine/engine.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "queue/deliveries.hpp"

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
               Overrides overrides)
    : loop_(loop),
      manifest_(std::move(manifest)),
      pipeline_(manifest_.build_pipeline()),
      overrides_(std::move(overrides)),
      queue_path_(queue->path()),
      client_id_(stored_client_id(*queue, manifest_.name())),
      review_timer_(loop.timer([this] { review(); })),
      deadline_timer_(loop.timer([this] { deadline_passed(); })),
      reload_timer_(loop.timer([this] { reload_deadline_passed(); })),
      storage_(loop, std::move(queue), std::bind_front(&Engine::storage_trouble, this)),
      intake_(loop, storage_,
              {std::bind_front(&Engine::admitted, this), [this] { apply_back_pressure(); }}),
      enricher_(loop, storage_, std::bind_front(&Engine::enriched, this)),
      gateway_(loop),
      lanes_(loop, storage_, gateway_, client_id_, std::bind_front(&Engine::settled, this),
             {[this] { review_soon(); },
              [this] {
                if (phase_ == Phase::running) stop(Ending::abandoned);
              }}),
      sources_({.loop = loop,
                .host = *this,
                .stored_client_id = client_id_,
                .count = [this](std::string_view counter) { counters_.add(counter); },
                .gateway = &gateway_,
                .store = &source_notes_},
               overrides_.input) {
  try {
    control_.emplace(loop, queue::control_socket_path(queue_path_),
                     std::bind_front(&Engine::answer, this));
  } catch (const Error& error) {
    // Some file systems cannot hold a socket, and that need not stop the events.
    log::warn("other commands cannot reach this kite: {}", error.what());
  }
  open_parts(manifest_, *pipeline_);
  // Last, because it may make dead letters, and a start that fails must change nothing.
  adopt_rules();
}

Engine::~Engine() = default;

void Engine::admitted(const Admitted& batch, const Batch& arrivals) {
  removed_dead_letters(batch.removed_dead_letters, "to stay within max_size");
  if (batch.removed_for_disk > 0 && counters_["removed_for_disk"] == 0) {
    log::warn("the disk is nearly full, so finished events are removed before their time");
  }
  if (batch.removed_for_disk > 0) counters_.add("removed_for_disk", batch.removed_for_disk);
  counters_.add("received", arrivals.size());
  std::optional<Seq> lowest_ready;
  bool any_pending = false;
  auto next_receipt = batch.receipts.begin();
  for (const Incoming& incoming : arrivals) {
    const Receipt& receipt = *next_receipt++;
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
    if (incoming.arrival.on_stored) incoming.arrival.on_stored(receipt);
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
    tell_sources(outcome.seq);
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

void Engine::wake_lanes(Seq lowest) {
  for (Lane* lane : lanes_.all()) lane->wake(lowest);
}

void Engine::apply_back_pressure() {
  for (const auto& entry : sources_.all()) {
    entry.source->set_paused(phase_ != Phase::running || intake_.is_full());
  }
  review_soon();
}

void Engine::answer(json::View request, const ControlServer::Reply& reply) {
  if (request["command"].equals("status")) {
    reply(snapshot().to_json());
    return;
  }
  const auto change = queue::Change::from_json(request);
  if (!change) throw Error("the running kite does not know that command");
  storage_.write([change = *change, now = loop_.now()](
                     queue::Queue& queue) { return queue::apply(queue, change, now); },
                 [this, change = *change, reply](const queue::Changed& result) {
                   changed(change, result);
                   reply(result.to_json());
                 });
}

void Engine::changed(const queue::Change& change, const queue::Changed& result) {
  if (result.done.empty()) return;
  const bool is_flush = change.kind == queue::Change::Kind::flush;
  const bool is_stop = change.kind == queue::Change::Kind::stop;
  log::info("{} {}",
            is_flush  ? "flushed"
            : is_stop ? "stopped the delivery of"
                      : "replayed",
            plural(result.done.size(), "event"));
  for (Lane* lane : lanes_.all()) {
    if ((is_flush || is_stop) && change.sink.value_or(lane->name()) == lane->name())
      lane->discard(result.done, is_stop);
  }
  for (const Seq seq : result.no_longer_waiting) tell_sources(seq);
  wake_lanes(*std::min_element(result.done.begin(), result.done.end()));
  enricher_.wake();
  intake_.retry();
}

void Engine::look_up(const std::vector<Seq>& seqs, const OnFound& done) {
  storage_.read([seqs](queue::Queue& queue) { return queue::statuses_of(queue, seqs); }, done);
}

void Engine::tell_sources(Seq settled_seq) {
  for (const auto& entry : sources_.all()) entry.source->settled(settled_seq);
}

std::string Engine::why_not_taking() const {
  // Said to strangers, so it names no sink and no path.
  if (phase_ != Phase::running) return "kite is stopping";
  return storage_trouble_ || !intake_.blocked_by().empty()
             ? "the queue is full, or cannot be written"
             : "";
}

Snapshot Engine::snapshot() const {
  Snapshot snapshot{.is_stopping = phase_ != Phase::running,
                    .intake_paused = storage_trouble_.value_or(intake_.blocked_by()),
                    .counters = counters_};
  for (const auto& entry : sources_.all())
    snapshot.sources.push_back({entry.name, entry.source->status()});
  for (const Lane* lane : lanes_.all()) {
    snapshot.sinks.push_back({lane->name(), lane->outage().since().has_value(), lane->idle(),
                              lane->last_error(), lane->stats()});
  }
  return snapshot;
}

}  // namespace kite
