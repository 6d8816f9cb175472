#include "sinks/mcp/journal.hpp"

#include <algorithm>
#include <limits>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "sources/source.hpp"

namespace kite::mcp {
namespace {

/// Senders choose types, so there must be an end to them.
constexpr std::size_t kMaxTypes = 1000;
constexpr std::size_t kMaxTypeBytes = 256;

}  // namespace

std::optional<Cursor> Cursor::parse(std::string_view text) {
  const auto parts = split(text, '-');
  if (parts.size() != 2 || parts[0].size() != 2 * kSeriesBytes) return std::nullopt;
  const auto position = parse_unsigned(parts[1]);
  if (!position || *position >= INT64_MAX) return std::nullopt;
  return Cursor{std::string(parts[0]), static_cast<Position>(*position)};
}

std::string Cursor::text() const { return fmt::format("{}-{}", series, position); }

Journal::Journal(const SinkContext& context, Task on_change)
    : feed_(context.feed),
      store_(context.store),
      records_(context.intake != nullptr ? context.intake->records : nullptr),
      notes_prefix_(queue::Records::prefix_of(context.name)),
      series_(to_hex(sha256(notes_prefix_ + context.queue_id).substr(0, Cursor::kSeriesBytes))),
      publisher_(context.loop, feed_, std::move(on_change)) {
  for (std::string& type : notes("type")) types_.insert(std::move(type));
}

void Journal::load(std::size_t count, Task done) {
  search({}, [this, count, done = std::move(done)](const Feed::Found&) {
    last_ == 0 && count > 0 ? adopt_delivered(count, {}, done) : done();
  });
}

void Journal::search(Feed::Search search, std::function<void(const Feed::Found&)> done) {
  feed_.search(std::move(search),
               lifetime_.bind([this, done = std::move(done)](const Feed::Found& found) {
                 // It runs on another thread than commits, and may see one that has not been
                 // reported yet.
                 last_ = std::max(last_, found.last);
                 done(found);
               }));
}

void Journal::adopt_delivered(std::size_t count, std::vector<Seq> newest_first, Task done) {
  const Seq before = newest_first.empty() ? std::numeric_limits<Seq>::max() : newest_first.back();
  store_.read_delivered(
      before, count,
      [this, count, seqs = std::move(newest_first),
       done = std::move(done)](const std::vector<Record>& page) mutable {
        for (const Record& record : page) {
          seqs.push_back(record.seq);
          note_type(record.event->type());
        }
        if (!page.empty() && page.size() < count)
          return adopt_delivered(count - page.size(), std::move(seqs), done);
        if (seqs.empty()) return done();
        std::ranges::reverse(seqs);
        feed_.publish(std::move(seqs), [this, done](const std::vector<Publication>& publications) {
          last_ =
              std::max(last_, std::ranges::max(publications, {}, &Publication::position).position);
          done();
        });
      });
}

void Journal::add(const Record& record, std::function<void(Position)> done) {
  note_type(record.event->type());
  publisher_.publish(record.seq, [this, done = std::move(done)](Publication publication) {
    last_ = std::max(last_, publication.position);
    done(publication.position);
  });
}

void Journal::note_type(const std::string& type) {
  if (types_.size() < kMaxTypes && type.size() <= kMaxTypeBytes && types_.insert(type).second)
    save_note("type", type, type);
}

std::vector<std::string> Journal::notes(std::string_view kind) const {
  if (records_ == nullptr) return {};
  return records_->under(fmt::format("{}{}/", notes_prefix_, kind));
}

void Journal::save_note(std::string_view kind, std::string_view name, std::string value,
                        Task done) {
  if (records_ == nullptr) return;
  records_->save(fmt::format("{}{}/{}", notes_prefix_, kind, name), std::move(value),
                 lifetime_.bind(std::move(done)));
}

}  // namespace kite::mcp
