#include "engine/enricher.hpp"

#include "base/limits.hpp"
#include "base/log.hpp"
#include "queue/events.hpp"

namespace kite {
namespace {

/// Reading goes on while fewer than this many events, and bytes, are in hand.
constexpr std::size_t kPageEvents = 64;
constexpr std::size_t kPageBytes = 4 * kMiB;

Status finish_pipeline(queue::Queue& queue, const Pipeline& pipeline, Record record,
                       const Enrichment& enrichment, Instant now) {
  if (!record.event) {
    queue::set_aside(queue, record.seq, Cause::damaged);
    return Status::failed;
  }
  for (const Enrichment::Note& note : enrichment.notes) {
    queue::add_history(queue, record.seq, now, note.text);
  }
  record.enrichment = enrichment.object;
  Passage passage(std::move(record), Node::enrich);
  passage.is_enriched = true;
  pipeline.run(passage);
  return queue::conclude(queue, passage, now);
}

}  // namespace

Enricher::Enricher(Loop& loop, queue::Storage& storage, std::string queue_path,
                   OnOutcomes on_outcomes)
    : loop_(loop),
      storage_(storage),
      queue_path_(std::move(queue_path)),
      on_outcomes_(std::move(on_outcomes)) {
  storage_.write([](queue::Queue& queue) { return queue::release_enriching(queue); },
                 [](std::int64_t) {});
}

void Enricher::use(std::shared_ptr<const Pipeline> pipeline) {
  pipeline_ = std::move(pipeline);
  runner_is_outdated_ = runner_.has_value();
  if (!runner_) runner_.emplace(loop_, pipeline_, queue_path_);
  wake();
}

void Enricher::wake() {
  more_ = true;
  load();
}

void Enricher::stop() { runner_.reset(); }

void Enricher::load() {
  if (runner_ && runner_is_outdated_ && running_ == 0 && !loading_) {
    runner_.emplace(loop_, pipeline_, queue_path_);
    runner_is_outdated_ = false;
  }
  if (!runner_ || runner_is_outdated_ || loading_ || !more_ ||
      running_ + concluding_ >= kPageEvents || bytes_ >= kPageBytes) {
    return;
  }
  loading_ = true;
  more_ = false;
  storage_.write(
      [](queue::Queue& queue) { return queue::take_pending(queue, kPageEvents, kPageBytes); },
      [this](const std::vector<Record>& records) {
        loading_ = false;
        more_ = more_ || !records.empty();
        for (const Record& record : records) {
          bytes_ += record.bytes();
          if (!record.event) {
            log::error("#{} is a dead letter: {}", record.seq, Reason(Cause::damaged).words());
            conclude(record, {});
          } else if (runner_) {
            ++running_;
            runner_->enrich(record, [this, record](const Enrichment& enrichment) {
              --running_;
              conclude(record, enrichment);
            });
          }
        }
        load();
        on_outcomes_({});
      });
}

void Enricher::conclude(const Record& record, const Enrichment& enrichment) {
  for (const Enrichment::Note& note : enrichment.notes) {
    if (note.is_failure) log::warn("#{} goes on without a hook: {}", record.seq, note.text);
  }
  ++concluding_;
  storage_.write(
      [pipeline = pipeline_, record, enrichment, now = loop_.now()](queue::Queue& queue) {
        return Outcome{record.seq, finish_pipeline(queue, *pipeline, record, enrichment, now)};
      },
      [this, bytes = record.bytes()](const Outcome& outcome) {
        --concluding_;
        bytes_ -= bytes;
        load();
        on_outcomes_({&outcome, 1});
      });
}

}  // namespace kite
