#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "event/record.hpp"
#include "io/loop.hpp"
#include "manifest/option.hpp"

namespace kite {

class Gateway;
namespace queue {
class Records;
}

/// The name of the source that `--input` makes.
inline constexpr std::string_view kInputOrigin = "input";

/// What became of something that a source handed in.
struct Receipt {
  enum class Kind { stored, invalid, redelivered, revived, unsubscribed };

  Kind kind;
  /// 0 when it was not stored.
  Seq seq = 0;
  Status status = Status::filtered;
  /// Why it is invalid.
  std::string reason;
};

/// Bytes that are meant to be one CloudEvent.
struct Arrival {
  std::string bytes;
  /// The name of the source.
  std::string origin;
  /// Where it was, for messages: `line 12`.
  std::string place;
  /// Why it is invalid, if the source already knows.
  std::string fault;
  /// Subscriptions narrow what kite asks for, not what is posted to it.
  bool ignores_subscriptions = false;
  /// Called after the synced commit. May be empty.
  std::function<void(const Receipt&)> on_stored;
  /// Above 0 if a person had it sent again. Each later replay of an event has a higher number.
  std::int64_t replay = 0;
  /// In place of `bytes`, from a source that has checked them.
  EventPtr event;
  /// How many of the next arrivals are to be stored in the same commit.
  std::size_t companions = 0;
};

/// A request that a source did not take. It has no part of the body or of a proof.
struct Refusal {
  Instant at;
  std::string source;
  int status;
  std::string cause;
  std::uint64_t bytes;
  /// Only their names.
  std::vector<std::string> headers;
  /// The one that was asked for, where a source takes several.
  std::string hook;
};

/// What a source may ask of kite. It outlives the source.
class SourceHost {
 public:
  using OnKept = std::function<void(const std::vector<Seq>&)>;
  using OnFound = std::function<void(const std::vector<Outcome>&)>;

  /// It always takes the arrival, and may call `Source::set_paused` from inside.
  virtual void submit(Arrival arrival) = 0;
  /// `Source::status` has changed.
  virtual void source_changed() = 0;
  /// For a source that can refuse: why an arrival would not be stored soon, or empty.
  virtual std::string why_not_taking() const { return {}; }
  virtual void note_refusal(Refusal /*refusal*/) {}  // NOLINT(performance-unnecessary-value-param)
  /// For a source that shares its events with other kites: how many unsettled ones keep the sinks
  /// busy.
  virtual std::size_t capacity() const { return 1; }
  /// For one that is closing, and hands events back unacknowledged: forgets those of them that it
  /// brought and that still wait, as if they had never come. `done` gets those that a sink has
  /// begun on, which stay.
  virtual void withdraw(const std::vector<Seq>& /*seqs*/, const std::string& /*origin*/,
                        const OnKept& done) {
    done({});
  }

  /// For one that goes on after a restart: the status of each of these events that the queue has.
  /// `Source::settled` tells of every change after it.
  virtual void look_up(const std::vector<Seq>& /*seqs*/, const OnFound& done) { done({}); }

 protected:
  ~SourceHost() = default;
};

/// A small text that a source keeps in the queue, under its name. It outlives the source.
class SourceStore {
 public:
  /// Empty if there is none. It reports later, on the loop, and sees every earlier save.
  virtual void read_note(const std::string& source, std::function<void(std::string)> done) = 0;
  virtual void save_note(const std::string& source, std::string note) = 0;

 protected:
  ~SourceStore() = default;
};

struct SourceStatus {
  /// Events can arrive.
  bool ready = false;
  /// None ever will again, and nothing is left to say to the other side.
  bool finished = false;
  /// For people: `subscribed`, `reconnecting: ...`.
  std::string state;
};

/// Where events come from. It starts when it is made, lives on the loop and must not block.
/// An Error thrown from one of its callbacks ends kite.
class Source : Pinned {
 public:
  virtual ~Source() = default;

  /// While paused it hands in no more than it has already read.
  virtual void set_paused(bool paused) = 0;
  /// Sends the last acknowledgements and hangs up. Its status becomes `finished`, perhaps later.
  virtual void close() = 0;
  virtual SourceStatus status() const = 0;
  /// A reload replaces it. Returns true if it has let go of what its successor needs, and is to be
  /// kept until it is `finished`.
  virtual bool retire() { return false; }
  /// It tells the other side of its scopes or acts on the ack mode, so a change to those reopens
  /// it.
  virtual bool negotiates() const { return false; }
  /// An event, from any source, that was waiting is now delivered, filtered or a dead letter.
  virtual void settled(Seq /*seq*/) {}
};

/// Running totals by name, for `kite queue stats`.
using CountFunction = std::function<void(std::string_view counter)>;

struct SourceContext {
  Loop& loop;
  SourceHost& host;
  std::string name;
  /// They cover the manifest's subscriptions.
  std::vector<std::string> scopes;
  /// The same at every start on this queue.
  std::string stored_client_id;
  CountFunction count;
  Gateway* gateway = nullptr;
  SourceStore* store = nullptr;
  /// `queue.ack` is `delivered`.
  bool acks_when_settled = false;
  /// Absolute.
  std::string queue_path;
  queue::Records* records = nullptr;
  /// `--trusted` limits what this kite may do.
  bool is_confined = false;
};

/// An entry of the registry in `sources/registry.cpp`.
struct SourceKind {
  Variant declaration;
  std::function<std::unique_ptr<Source>(const Setting&, const SourceContext&)> open;
  /// Its arrivals say so.
  bool ignores_subscriptions = false;
  /// A manifest without `sources` has one of this kind.
  bool is_default = false;
  /// The entry, as JSON, that `kite serve` uses in its place; or empty.
  std::string when_serving;
};

/// The `Arrival::fault` of an event of `size` bytes that is past the limit.
std::string oversized_fault(std::size_t size);

}  // namespace kite
