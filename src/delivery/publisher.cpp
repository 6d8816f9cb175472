#include "delivery/publisher.hpp"

#include <utility>

namespace kite {

Publisher::Publisher(Clock& clock, Feed& feed, Task on_published)
    : feed_(feed),
      on_published_(std::move(on_published)),
      timer_(clock.timer([this] { publish_waiting(); })) {}

void Publisher::publish(Seq seq, std::function<void(Publication)> done) {
  seqs_.push_back(seq);
  callbacks_.push_back(std::move(done));
  if (!timer_->active()) timer_->start(Millis(0));
}

void Publisher::publish_waiting() {
  if (seqs_.empty() || std::exchange(is_publishing_, true)) return;
  feed_.publish(std::exchange(seqs_, {}), [this, callbacks = std::exchange(callbacks_, {})](
                                              const std::vector<Publication>& publications) {
    for (std::size_t i = 0; i < callbacks.size(); ++i) callbacks[i](publications[i]);
    is_publishing_ = false;
    publish_waiting();
    on_published_();
  });
}

}  // namespace kite
