#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "delivery/publisher.hpp"
#include "delivery/sink.hpp"
#include "lib/relay/scopes.hpp"
#include "queue/feed.hpp"

namespace kite::relay {

/// An `event` message, ready to send. All clients that need it at one time share it.
struct Frame {
  Position position;
  std::string source;
  std::string type;
  Labels labels;
  std::int64_t replay;
  std::string text;

  /// The text for one client, with another number for a replay.
  std::string as_replay(std::int64_t number) const;
};

using FramePtr = std::shared_ptr<const Frame>;

/// What the relay's clients share: the feed, its newest frames, and the saving of cursors.
class Hub : Pinned {
 public:
  /// `on_published` is called when there are new frames.
  Hub(Clock& clock, Feed& feed, Task on_published);
  ~Hub();

  /// It is delivered once it is in the feed, whether or not any client is there.
  void publish(const Delivery& delivery, Done done);

  void join(const std::optional<std::string>& client, const std::string& key, bool from_oldest,
            std::function<void(Feed::Joined)> done);
  void save(const Reader& client);
  /// Nothing may `save` that client from now on, until it has joined again.
  void change(ReaderChange change, std::function<void(std::int64_t)> done);

  Position last() const { return last_; }
  /// Null unless it is in memory.
  FramePtr find(Position position) const;
  /// The next frames that are still kept, or none. Only a few reads run at once, and the rest wait.
  /// `done` is given the last position as it was when the read began.
  using OnPage = std::function<void(std::vector<FramePtr>, Position last)>;
  void read_after(Position position, std::weak_ptr<OnPage> done);

  Feed& feed() const { return feed_; }

 private:
  using FrameIndex = std::map<Position, std::weak_ptr<const Frame>>;

  FramePtr frame_for(Publication publication, const Event& event);
  void keep(FramePtr frame);
  void start_reads();
  void save_readers();
  void save_now(const std::string& client);

  Feed& feed_;
  Publisher publisher_;
  Position last_ = 0;

  std::shared_ptr<FrameIndex> index_ = std::make_shared<FrameIndex>();
  std::deque<FramePtr> newest_;
  std::size_t newest_bytes_ = 0;
  std::deque<std::pair<Position, std::weak_ptr<OnPage>>> waiting_reads_;
  std::size_t reads_ = 0;

  std::map<std::string, Reader> unsaved_;
  bool saving_ = false;
};

}  // namespace kite::relay
