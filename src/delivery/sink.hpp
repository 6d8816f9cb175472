#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/excerpt.hpp"
#include "event/record.hpp"
#include "event/run.hpp"
#include "io/loop.hpp"
#include "manifest/option.hpp"
#include "queue/sink_store.hpp"

namespace kite {

class Feed;
class Gateway;
struct SourceContext;

/// One event on its way to one sink.
struct Delivery : Record {
  /// Counts from 1. Finding the sink unavailable uses none up.
  unsigned attempt = 1;
  /// The sink wants the event wrapped in what kite knows of it.
  bool in_envelope = false;
  /// A person has handed it back to the sink.
  bool replayed = false;
  /// When it arrived, by the clock's uptime.
  Millis arrival_uptime{0};

  /// The event or its envelope, on one line, without a newline.
  std::string line() const;
};

/// How an attempt ended.
struct Verdict {
  enum class Kind {
    delivered,
    /// Nobody is there. The event waits, however long, and no attempt is used up.
    unavailable,
    /// It may work next time.
    failed,
    /// It can never work.
    rejected,
    /// The other side took it and chose to do nothing. It is recorded as filtered.
    skipped,
    /// It waits in the queue for a person, and holds up no other event.
    parked,
  };

  Kind kind;
  /// The answer or the error, for the event's story. It must hold no secret.
  std::string reason;
  /// The earliest time to try again that the other side asked for.
  std::optional<Millis> retry_after;
  /// The sink will call `SinkHost::available`, so the lane need not keep trying.
  bool will_announce = false;
  /// The answer says that the sink is unavailable, but this one event may be what makes it so.
  bool may_blame_event = false;

  static Verdict delivered(std::string answer = {}) { return {Kind::delivered, std::move(answer)}; }
  static Verdict unavailable(std::string why) { return {Kind::unavailable, std::move(why)}; }
  static Verdict absent(std::string why) { return {Kind::unavailable, std::move(why), {}, true}; }
  static Verdict failed(std::string why) { return {Kind::failed, std::move(why)}; }
  static Verdict rejected(std::string why) { return {Kind::rejected, std::move(why)}; }
  static Verdict parked(std::string why) { return {Kind::parked, std::move(why)}; }
  static Verdict skipped(std::string why) { return {Kind::skipped, std::move(why)}; }
};

/// Takes an attempt's verdict. Call it on the loop, at once or later; only the first call counts.
using Done = std::function<void(Verdict)>;

/// What an attempt has yielded. The lane stores it, with secrets masked.
struct Yield {
  /// An exit status, or an HTTP status.
  std::optional<int> status;
  /// What a command printed, an agent's answer, or the body of an HTTP answer.
  Excerpt output;
  Excerpt errors;
  /// Those of an HTTP answer.
  std::vector<std::pair<std::string, std::string>> headers;
  /// All that the attempt has cost so far.
  Cost cost;
  /// It has done some of its job, whether or not it has said what that cost.
  bool has_worked = false;
};

/// An attempt under way. Destroying it cancels the attempt.
class Attempt : Pinned {
 public:
  virtual ~Attempt() = default;
  /// Asks it to end early. Returns true if it will call its `Done` soon, false to be destroyed now.
  virtual bool interrupt() { return false; }
  /// The lane asks about once a second, and once more after the verdict.
  virtual Yield yield() const { return {}; }
  /// For one that only begins when a consumer comes for it: how long ago that was, and zero until
  /// then. The time-out counts from there.
  virtual std::optional<Millis> age() const { return std::nullopt; }
};

/// How a lane must drive a sink.
struct SinkTraits {
  /// For a sink that keeps events in order by itself: how many it takes ahead of their verdicts.
  /// It stands in place of `concurrency`.
  std::optional<std::size_t> window;
  std::optional<Millis> default_timeout;
  /// Events that arrive within this time go to `deliver_batch` together.
  std::optional<Millis> batch_window;
  /// A repeat is costly, so each verdict is synced before its place goes to the next attempt.
  bool sync_each_verdict = false;
  bool needs_envelope = false;
  /// An attempt only offers the event to a consumer, so taking it back repeats no work.
  bool waits_for_consumer = false;
  /// An attempt lasts until someone gets round to it, so a stop does not wait for it.
  bool cancel_at_stop = false;
};

/// Where events go. Its constructor opens it, and may throw an Error; its destructor closes it.
/// Order, retries, time-outs and storage are the lane's. It lives on the loop and must not block.
class Sink : Pinned {
 public:
  virtual ~Sink() = default;

  virtual SinkTraits traits() const { return {}; }

  /// Returns null if there is nothing to cancel; then no time-out applies. An Error thrown here
  /// makes the sink unavailable. `delivery` is only good during the call.
  virtual std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) = 0;

  /// One verdict for all. Only called on a sink whose traits have a `batch_window`.
  virtual std::unique_ptr<Attempt> deliver_batch(std::span<const Delivery> batch, Done done);

  /// SIGHUP: files may have been rotated.
  virtual void reopen() {}
};

/// What a sink may ask of kite. It outlives the sink.
class SinkHost {
 public:
  /// The sink can take events again.
  virtual void available() = 0;
  /// Whoever kite was run for has left: stop cleanly, and without a word.
  virtual void finish() = 0;
  /// For a text that the sink stores: without the secrets that the manifest names.
  virtual std::string without_secrets(std::string text) const { return text; }
  /// The lane is storing or loading something, so more events may follow without a new arrival.
  virtual bool is_busy() const { return false; }

 protected:
  ~SinkHost() = default;
};

struct SinkContext {
  Loop& loop;
  SinkHost& host;
  SinkStore& store;
  std::string name;
  Feed& feed;
  Gateway& gateway;
  /// Other sinks are running, so trouble that shows later must make this one unavailable, not end
  /// kite.
  bool is_reload = false;
  /// Random, and the same at every start on this queue.
  std::string queue_id;
  /// For a sink that also takes events in.
  const SourceContext* intake = nullptr;
  /// Absolute.
  std::string queue_path;
};

enum class StdioUse {
  none,
  prints,
  /// It speaks a protocol on stdin and stdout, so nothing else may use either.
  owns,
};

/// A check for a sink that some of the common options mean nothing to.
Check without_effect(std::vector<std::string> options);

/// An entry of the registry in `sinks/registry.cpp`.
struct SinkKind {
  Variant declaration;
  std::function<std::unique_ptr<Sink>(const Setting&, const SinkContext&)> open;
  /// May be empty, for `none`.
  std::function<StdioUse(const Setting&)> stdio_use;
  /// May be empty. Runs before the queue is locked or any source connects, which both wait for its
  /// call to `proceed`. If it stops the loop instead, kite exits quietly.
  std::function<void(const Setting&, Loop&, Task proceed)> prelude;
  /// Its attempts have no time limit unless the manifest gives one.
  bool runs_commands = false;
  /// `kite serve` adds one to a manifest that has none.
  bool is_served = false;
  /// Its attempts have an output to keep, as those of any sink that `runs_commands` do.
  bool has_output = false;
};

template <typename Kind>
std::unique_ptr<Sink> open_sink(const Setting& setting, const SinkContext& context) {
  return std::make_unique<Kind>(setting, context);
}

}  // namespace kite
