#include "sinks/mcp/inbox.hpp"

#include <utility>

#include "base/crypto.hpp"
#include "base/limits.hpp"
#include "base/utf8.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kMaxAttributeBytes = 1 * kKiB;
/// An event that is larger than its share of this is read from the queue when it is asked for.
constexpr std::size_t kMaxKeptBytes = 16 * kMiB;
/// Without `ack` each verdict comes at once, so this only sets how many go in one turn of the loop.
constexpr std::size_t kWindow = 256;

/// The lane may have one job under way and another that it starts when that ends.
constexpr unsigned kQuietTrips = 2;
/// A full disk stalls the queue, and must not keep a client from its answer.
constexpr Millis kMaxSettleWait{5000};

std::optional<std::string> short_attribute(const Event& event, std::string_view name) {
  const auto text = event.attribute(name);
  return text ? std::optional(clip(*text, kMaxAttributeBytes)) : std::nullopt;
}

}  // namespace

Entry Entry::of(const Record& record) {
  const Event& event = *record.event;
  return {.seq = record.seq,
          .id = clip(event.id(), kMaxAttributeBytes),
          .id_digest = sha256(event.id()),
          .source = clip(event.source(), kMaxAttributeBytes),
          .type = clip(event.type(), kMaxAttributeBytes),
          .time = short_attribute(event, "time"),
          .summary = short_attribute(event, "kitesummary"),
          .received_at = record.received_at,
          .importance = record.importance};
}

/// When the lane takes an event back, at a time-out or a stop, it can no longer be acknowledged.
class Inbox::Claim final : public Attempt {
 public:
  explicit Claim(Inbox& inbox)
      : inbox_(inbox), release_(inbox.lifetime_.bind([this] { inbox_.erase(*position_); })) {}
  ~Claim() override { release_(); }

  std::optional<Millis> age() const override { return inbox_.time_since_shown(*position_); }
  /// To be set once the event is visible.
  std::weak_ptr<Position> position() const { return position_; }

 private:
  Inbox& inbox_;
  std::shared_ptr<Position> position_ = std::make_shared<Position>(0);
  Task release_;
};

struct Inbox::Settling {
  Task done;
  unsigned quiet_trips = 0;
  std::unique_ptr<Timer> next_trip;
  std::unique_ptr<Timer> deadline;
};

Inbox::Inbox(const SinkContext& context, Journal& journal, std::size_t capacity, bool needs_ack,
             std::optional<Prompt> prompt, Task on_change)
    : loop_(context.loop),
      host_(context.host),
      store_(context.store),
      journal_(journal),
      series_(needs_ack ? to_hex(random_bytes(Cursor::kSeriesBytes)) : journal.series()),
      capacity_(capacity),
      needs_ack_(needs_ack),
      prompt_(std::move(prompt)),
      on_change_(std::move(on_change)) {
  // After a reload, the last commit of the sink that was here before may still be under way.
  settle([this] { load(); });
}

void Inbox::load() {
  journal_.load(needs_ack_ ? 0 : capacity_, [this] {
    if (needs_ack_) return finish_loading();
    latest_ = evicted_through_ =
        std::max<Position>(journal_.last() - static_cast<Position>(capacity_), 0);
    restore();
  });
}

SinkTraits Inbox::traits() const {
  return {.window = needs_ack_ ? capacity_ : kWindow, .cancel_at_stop = needs_ack_};
}

std::unique_ptr<Attempt> Inbox::add(const Delivery& delivery, Done done) {
  Item item = item_of(delivery);
  if (needs_ack_) {
    item.done = std::move(done);
    auto claim = std::make_unique<Claim>(*this);
    journal_.add(delivery,
                 [this, item = std::move(item), claimed = claim->position()](Position) mutable {
                   const auto position = claimed.lock();
                   if (!position) return;
                   *position = latest_ + 1;
                   insert(*position, std::move(item));
                 });
    return claim;
  }
  when_loaded([this, record = Record(delivery), item = std::move(item), done = std::move(done)] {
    journal_.add(record, [this, item, done](Position position) {
      if (position != 0) insert(position, item);
      done(Verdict::delivered());
    });
  });
  return nullptr;
}

Inbox::Item Inbox::item_of(const Record& record) const {
  // With `ack` the lane holds the event's bytes in any case.
  const bool keep = needs_ack_ || record.bytes() <= kMaxKeptBytes / capacity_;
  constexpr std::size_t kMaxPromptBytes = 16 * kKiB;
  return {
      .entry = Entry::of(record),
      .record = keep ? std::optional(record) : std::nullopt,
      .prompt = prompt_ ? std::optional(prompt_->render(record, kMaxPromptBytes)) : std::nullopt};
}

void Inbox::insert(Position position, Item item) {
  const Seq seq = item.entry.seq;
  if (const auto replayed = positions_.find(seq); replayed != positions_.end()) {
    erase(replayed->second);
  }
  if (!needs_ack_ && items_.size() == capacity_) {
    evicted_through_ = items_.begin()->first;
    erase(evicted_through_);
  }
  positions_[seq] = latest_ = position;
  items_.emplace(latest_, std::move(item));
  ++revision_;
  on_change_();
}

void Inbox::erase(Position position) {
  const auto node = items_.extract(position);
  if (!node) return;
  positions_.erase(node.mapped().entry.seq);
  ++revision_;
  on_change_();
}

const Inbox::Item* Inbox::find(Seq seq) const {
  const auto position = positions_.find(seq);
  return position == positions_.end() ? nullptr : &items_.at(position->second);
}

void Inbox::restore() {
  journal_.search({.after = latest_, .max_count = capacity_}, [this](const Feed::Found& found) {
    if (items_.empty()) evicted_through_ = found.after;
    for (const Published& one : found.events) insert(one.publication.position, item_of(one.record));
    latest_ = restored_through_ = found.reached;
    found.reached < found.last ? restore() : finish_loading();
  });
}

void Inbox::when_loaded(Task task) {
  if (is_loaded_) {
    task();
  } else {
    after_loading_.push_back(std::move(task));
  }
}

void Inbox::finish_loading() {
  is_loaded_ = true;
  for (const Task& task : std::exchange(after_loading_, {})) task();
  on_change_();
}

void Inbox::read(Seq seq, OnRecord done) {
  const Item* item = find(seq);
  if (item == nullptr) {
    done(std::nullopt);
  } else if (item->record) {
    done(item->record);
  } else {
    // One at a time, so that many calls for large events do not hold them all in memory.
    reads_.emplace_back(seq, std::move(done));
    if (reads_.size() == 1) read_next();
  }
}

void Inbox::select(Selected so_far, const Feed::Filter& takes, std::size_t limit,
                   const OnSelected& done) {
  for (auto next = items_.upper_bound(so_far.reached);
       next != items_.end() && so_far.positions.size() < limit; ++next) {
    const Item& item = next->second;
    so_far.reached = next->first;
    if (takes && !item.record) {
      return read(item.entry.seq, [this, so_far = std::move(so_far), takes, limit,
                                   done](const std::optional<Record>& record) mutable {
        if (record && takes(*record)) so_far.positions.push_back(so_far.reached);
        select(std::move(so_far), takes, limit, done);
      });
    }
    if (!takes || takes(*item.record)) so_far.positions.push_back(so_far.reached);
  }
  std::erase_if(so_far.positions, [this](Position position) { return !items_.contains(position); });
  done(so_far);
}

void Inbox::read_next() {
  store_.read(reads_.front().first, [this](const std::optional<Record>& record) {
    const OnRecord done = std::move(reads_.front().second);
    reads_.pop_front();
    if (!reads_.empty()) read_next();
    done(record);
  });
}

void Inbox::note_shown(Seq seq) {
  const auto position = positions_.find(seq);
  if (position == positions_.end()) return;
  std::optional<Millis>& shown_at = items_.at(position->second).shown_at;
  if (!shown_at) shown_at = loop_.uptime();
}

Millis Inbox::time_since_shown(Position position) const {
  const auto item = items_.find(position);
  const Millis now = loop_.uptime();
  return item == items_.end() ? Millis(0) : now - item->second.shown_at.value_or(now);
}

bool Inbox::acknowledge(Seq seq) {
  const auto position = positions_.find(seq);
  if (position == positions_.end()) return false;
  items_.at(position->second).done(Verdict::delivered("acknowledged"));
  erase(position->second);
  return true;
}

/// The queue works through its jobs in order. So when a few round trips to it in a row have brought
/// no event, and the lane is at rest or has filled the inbox, it has nothing left to store or load.
void Inbox::settle(Task done) {
  const auto settling = settling_.emplace_back(std::make_shared<Settling>());
  const std::weak_ptr weak = settling;
  settling->done = std::move(done);
  settling->next_trip = loop_.timer([this, weak] { make_trip(weak.lock()); });
  settling->deadline = loop_.timer([this, weak] { end_settling(weak.lock()); });
  settling->next_trip->start(Millis(0));
  settling->deadline->start(kMaxSettleWait);
}

void Inbox::make_trip(const std::shared_ptr<Settling>& settling) {
  store_.read_progress(0, [this, weak = std::weak_ptr(settling), before = latest_](const auto&) {
    const auto current = weak.lock();
    if (!current) return;
    const bool may_get_more = needs_ack_ && items_.size() < capacity_ && host_.is_busy();
    const bool is_quiet = latest_ == before && journal_.is_idle() && !may_get_more;
    current->quiet_trips = is_quiet ? current->quiet_trips + 1 : 0;
    if (current->quiet_trips == kQuietTrips) {
      end_settling(current);
    } else {
      current->next_trip->start(Millis(0));
    }
  });
}

void Inbox::end_settling(const std::shared_ptr<Settling>& settling) {
  settling_.remove(settling);
  settling->done();
}

}  // namespace kite::mcp
