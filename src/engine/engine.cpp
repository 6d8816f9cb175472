
#include "engine/engine.hpp"

#include <filesystem>
#include "base/crypto.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "queue/deliveries.hpp"
#include "queue/events.hpp"

namespace kite {
namespace {

std::string_view in_words(queue::Change::Kind kind) {
  using Kind = queue::Change::Kind;
  switch (kind) {
    case Kind::flush: return "flushed";
    case Kind::stop: return "stopped the delivery of";
    case Kind::cancel: return "cancelled";
    case Kind::approve: return "approved";
    case Kind::deny: return "denied";
    case Kind::resend: return "resent";
    default: return "replayed";
  }
}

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

      client_id_(stored_client_id(*queue, manifest_.name())),
      queue_path_(std::filesystem::absolute(queue->path())),
      stored_records_(queue::Records::read_all(*queue)),
      review_timer_(loop.timer([this] { review(); })),

      storage_(loop, std::move(queue), std::bind_front(&Engine::storage_trouble, this)),
      intake_(loop, storage_,
              {std::bind_front(&Engine::admitted, this), [this] { apply_back_pressure(); }}),
      enricher_(loop, storage_, queue_path_, std::bind_front(&Engine::enriched, this)),
      gateway_(loop),
      sink_list_(storage_, records_,
                 {[this] { wake_lanes(1); },
                  [this](const std::vector<Seq>& seqs) {
                    for (const Seq seq : seqs) tell_sources(seq);
                    intake_.retry();
                    review_soon();
                  }}),
      source_context_{.loop = loop,
                      .host = *this,
                      .stored_client_id = client_id_,
                      .count = [this](std::string_view counter) { counters_.add(counter); },
                      .gateway = &gateway_,
                      .store = &source_notes_,
                      .queue_path = queue_path_,
                      .records = &records_,
                      .is_confined = overrides_.is_confined},
      lanes_(loop, storage_, source_context_, std::bind_front(&Engine::settled, this),
             {[this] { review_soon(); },
              [this] {
                if (!shutdown_.has_begun()) shutdown_.stop(Ending::abandoned);
              }}),
      sources_(source_context_, overrides_.input),
      reload_(loop, lanes_,
              {.change_over = std::bind_front(&Engine::change_over, this),
               .restore = [this] { open_parts(manifest_, *pipeline_); },
               .on_refused = [this] { counters_.add("reloads_refused"); },
               .on_change = [this] { review_soon(); }}),
      shutdown_(loop, intake_, enricher_, lanes_, sources_, gateway_, [this] {
        if (shutdown_.has_begun()) reload_.cancel();
        apply_back_pressure();
      }) {
  open_parts(manifest_, *pipeline_);
  // Last, because it may make dead letters, and a start that fails must change nothing.
  adopt_rules();
}

Engine::~Engine() = default;

void Engine::open_parts(const Manifest& manifest, const Pipeline& pipeline) {
  lanes_.close_outside(manifest);
  lanes_.open_missing(manifest);
  // After the sinks, so that a probe that is answered means that consumers can connect.
  const auto address = overrides_.admin ? overrides_.admin : manifest.admin_address();
  if (address != admin_address_) {
    admin_.reset();
    admin_address_.reset();
    if (address)
      admin_.emplace(loop_, ListenAddress::parse(*address), storage_,
                     [this] { return snapshot(); });
    admin_address_ = address;
  }
  sources_.match(manifest, pipeline.scopes);
  Gateway::Config gateway = manifest.gateway();
  gateway.address = overrides_.listen.value_or(gateway.address);
  gateway_.apply(gateway);
  if (overrides_.on_listening && gateway_.address() != nullptr)
    overrides_.on_listening(*gateway_.address());
  apply_back_pressure();
}

void Engine::adopt_rules() {
  intake_.set_rules({pipeline_, manifest_.retention().max_size});
  sweeper_.emplace(loop_, storage_, manifest_.retention(),
                   pipeline_->dedup ? pipeline_->dedup->window : Millis(0),
                   [this](const std::vector<Seq>& seqs) {
                     removed_dead_letters(seqs, "past dead_letter_retention");
                   });
  std::vector<queue::SinkEntry> entries;
  for (const auto& [name, setting] : manifest_.sinks())
    entries.push_back({name, (*setting)["type"].text()});
  sink_list_.set(entries);
  enricher_.use(pipeline_);
}

void Engine::change_over(const Manifest& next) {
  auto pipeline = next.build_pipeline();
  open_parts(next, *pipeline);
  pipeline_ = std::move(pipeline);
  manifest_ = next;
  adopt_rules();
  counters_.add("reloads");
}

void Engine::reload(const std::function<Manifest()>& load) {
  for (Lane* lane : lanes_.all()) lane->reopen();
  if (!shutdown_.has_begun()) reload_.begin(manifest_, load);
}

void Engine::review_soon() {
  const bool awaits_something =
      sources_.are_a_file() || reload_.is_under_way() || shutdown_.has_begun();
  if (awaits_something && !review_timer_->active()) review_timer_->start(Millis(0));
}

void Engine::review() {
  reload_.review();
  if (!reload_.is_under_way() && (sink_list_.idle() || shutdown_.has_begun())) shutdown_.review();
}

void Engine::withdraw(const std::vector<Seq>& seqs, const std::string& origin, const OnKept& done) {
  storage_.write(
      [seqs, origin, key = pipeline_->dedup ? std::optional(pipeline_->dedup->key) : std::nullopt](
          queue::Queue& queue) { return queue::withdraw(queue, seqs, origin, key); },
      [origin, done](const queue::Withdrawal& result) {
        if (result.removed > 0)
          log::info("source {}: handing back {}", origin, plural(result.removed, "event"));
        done(result.begun);
      });
}

void Engine::admitted(const Admitted& batch, const Batch& arrivals) {
  removed_dead_letters(batch.removed_dead_letters, "to stay within max_size");
  if (batch.removed_for_disk > 0 && counters_["removed_for_disk"] == 0) {
    log::warn("the disk is nearly full, so finished events are removed before their time");
  }
  if (batch.removed_for_disk > 0) counters_.add("removed_for_disk", batch.removed_for_disk);
  counters_.add("received", arrivals.size());
  std::optional<Seq> lowest_revived;
  std::map<std::string_view, Seq> lowest_for_sink;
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
    } else if (receipt.status == Status::ready && receipt.kind == Receipt::Kind::stored) {
      for (const Target& target : incoming.passage->targets)
        lowest_for_sink.try_emplace(target.sink, receipt.seq);
    } else if (receipt.status == Status::ready) {
      lowest_revived = std::min(lowest_revived.value_or(receipt.seq), receipt.seq);
    } else {
      any_pending = true;
    }
    if (incoming.arrival.on_stored) incoming.arrival.on_stored(receipt);
  }
  if (lowest_revived) wake_lanes(*lowest_revived);
  for (const auto& [sink, lowest] : lowest_for_sink) {
    if (Lane* lane = lanes_.named(sink)) lane->wake(lowest);
  }
  if (any_pending) enricher_.wake();
}

void Engine::enriched(std::span<const Outcome> outcomes) {
  // Whatever became of it, the events behind it are now free to go.
  for (const Outcome& outcome : outcomes) wake_lanes(outcome.seq);
  settled(outcomes);
}

void Engine::settled(std::span<const Outcome> outcomes) {
  for (const Outcome& outcome : outcomes) {
    if (outcome.status == Status::pending) enricher_.wake();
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
    entry.source->set_paused(shutdown_.has_begun() || intake_.is_full());
  }
  review_soon();
}

void Engine::apply(const queue::Change& change, std::function<void(queue::Changed)> done) {
  storage_.write(
      [change, now = loop_.now()](queue::Queue& queue) { return queue::apply(queue, change, now); },
      [this, change, done = std::move(done)](const queue::Changed& result) {
        changed(change, result);
        done(result);
      });
}

void Engine::changed(const queue::Change& change, const queue::Changed& result) {
  using Kind = queue::Change::Kind;
  for (Lane* lane : lanes_.all()) {
    if (change.sink.value_or(lane->name()) != lane->name()) continue;
    if (change.kind == Kind::pause || change.kind == Kind::unpause) {
      log::info("sink {} is {}", lane->name(), change.kind == Kind::pause ? "paused" : "resumed");
      lane->set_paused_by_hand(change.kind == Kind::pause);
    } else if (change.ends_deliveries()) {
      change.ends_attempts() ? lane->cancel(result.done) : lane->discard(result.done);
    }
  }
  if (result.done.empty()) return;
  log::info("{} {}", in_words(change.kind), plural(result.done.size(), "event"));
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

  return storage_trouble_ || !intake_.blocked_by().empty()
             ? "the queue is full, or cannot be written"
             : "";
}

std::string Engine::report(LiveReport which) const {
  return which == LiveReport::status ? snapshot().to_json() : refusals_.to_json();
}

Snapshot Engine::snapshot() const {
  Snapshot snapshot{.is_stopping = shutdown_.has_begun(),
                    .intake_paused = storage_trouble_.value_or(intake_.blocked_by()),
                    .counters = counters_};
  for (const auto& entry : sources_.all())
    snapshot.sources.push_back({entry.name, entry.source->status()});
  for (const Lane* lane : lanes_.all()) {
    snapshot.sinks.push_back({lane->name(), lane->outage().since().has_value(), lane->idle(),
                              lane->last_error(), lane->stats(), lane->outage().stuck_on(),
                              lane->attempts_under_way(), lane->spent(), lane->budget()});
  }
  return snapshot;
}

}  // namespace kite
