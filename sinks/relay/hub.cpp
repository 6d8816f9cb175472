#include "sinks/relay/hub.hpp"

#include "base/limits.hpp"

namespace kite::relay {
namespace {

/// Clients that keep up are served from this, and the rest from disk.
constexpr std::size_t kMaxNewestBytes = 8 * kMiB;
constexpr std::size_t kFrameOverheadBytes = 256;
constexpr std::size_t kPageBytes = 128 * kKiB;
constexpr std::size_t kMaxReads = 4;

std::string head_for(Publication publication) {
  const std::string replay =
      publication.replay > 0 ? fmt::format(R"("replay":{},)", publication.replay) : "";
  return fmt::format(R"({{"type":"event","seq":{},{})", publication.position, replay);
}

std::string message_for(Publication publication, const Event& event) {
  const std::string_view members = json::View(event.bytes()).raw().substr(1);
  // An event that came through another relay keeps that one's number.
  const std::string own_seq = event.member("kiteseq").raw().empty()
                                  ? fmt::format(R"("kiteseq":{},)", publication.position)
                                  : "";
  std::string text = head_for(publication) + R"("event":{)" + own_seq;
  text.reserve(text.size() + members.size() + 1);
  text.append(members) += '}';
  return text;
}

}  // namespace

std::string Frame::as_replay(std::int64_t number) const {
  return head_for({position, number}).append(text, head_for({position, replay}).size());
}

Hub::Hub(Clock& clock, Feed& feed, Task on_published)
    : feed_(feed), publisher_(clock, feed, std::move(on_published)) {
  feed_.disconnect_readers();
}

Hub::~Hub() {
  if (!unsaved_.empty()) feed_.save_readers(std::move(unsaved_), [] {});
}

void Hub::publish(const Delivery& delivery, Done done) {
  publisher_.publish(delivery.seq, [this, event = delivery.event,
                                    done = std::move(done)](Publication publication) {
    const Position position = publication.position;
    last_ = std::max(last_, position);
    if (position != 0) keep(frame_for(publication, *event));
    done(
        Verdict::delivered(position == 0 ? "published" : fmt::format("published as {}", position)));
  });
}

FramePtr Hub::frame_for(Publication publication, const Event& event) {
  const Position position = publication.position;
  if (FramePtr shared = find(position)) return shared;
  const std::string action = event.member("kiteaction").text();
  FramePtr frame(
      new Frame{position, event.source(), event.type() + (action.empty() ? "" : ".") + action,
                labels_of(event), publication.replay, message_for(publication, event)},
      [index = index_](const Frame* unused) {
        index->erase(unused->position);
        delete unused;
      });
  (*index_)[position] = frame;
  return frame;
}

FramePtr Hub::find(Position position) const {
  const auto found = index_->find(position);
  return found == index_->end() ? nullptr : found->second.lock();
}

void Hub::keep(FramePtr frame) {
  newest_bytes_ += frame->text.size() + kFrameOverheadBytes;
  newest_.push_back(std::move(frame));
  for (; newest_bytes_ > kMaxNewestBytes; newest_.pop_front()) {
    newest_bytes_ -= newest_.front()->text.size() + kFrameOverheadBytes;
  }
}

void Hub::read_after(Position position, std::weak_ptr<OnPage> done) {
  waiting_reads_.emplace_back(position, std::move(done));
  start_reads();
}

void Hub::start_reads() {
  while (reads_ < kMaxReads && !waiting_reads_.empty()) {
    const Position position = waiting_reads_.front().first;
    const std::weak_ptr<OnPage> asker = std::move(waiting_reads_.front().second);
    waiting_reads_.pop_front();
    if (asker.expired()) continue;
    ++reads_;
    feed_.read_after(position, kPageBytes,
                     [this, asker, last = last_](const std::vector<Published>& page) {
                       --reads_;
                       std::vector<FramePtr> frames;
                       frames.reserve(page.size());
                       for (const Published& one : page)
                         frames.push_back(frame_for(one.publication, *one.record.event));
                       if (const auto still_there = asker.lock()) (*still_there)(frames, last);
                       start_reads();
                     });
  }
}

void Hub::join(const std::optional<std::string>& client, const std::string& key, bool from_oldest,
               std::function<void(Feed::Joined)> done) {
  // An ack from the client's last connection may not have reached the disk yet.
  save_now(client.value_or(""));
  feed_.join(client, key, from_oldest, [this, done = std::move(done)](Feed::Joined joined) {
    last_ = std::max(last_, joined.last);
    done(joined);
  });
}

void Hub::save(const Reader& client) {
  unsaved_[client.name] = client;
  save_readers();
}

void Hub::change(ReaderChange change, std::function<void(std::int64_t)> done) {
  save_now(change.reader.name);
  feed_.change_reader(std::move(change), std::move(done));
}

void Hub::save_now(const std::string& client) {
  if (auto unsaved = unsaved_.extract(client))
    feed_.save_readers({{client, unsaved.mapped()}}, [] {});
}

void Hub::save_readers() {
  if (unsaved_.empty() || std::exchange(saving_, true)) return;
  feed_.save_readers(std::exchange(unsaved_, {}), [this] {
    saving_ = false;
    save_readers();
  });
}

}  // namespace kite::relay
