#include "delivery/line_writer.hpp"

namespace kite {

LineWriter::LineWriter(Loop& loop, Write write)
    : write_(std::move(write)), flush_timer_(loop.timer([this] { flush(); })), worker_(loop) {}

void LineWriter::add(std::string line, Done done) {
  line += '\n';
  lines_.push_back(std::move(line));
  waiting_.push_back(std::move(done));
  if (!flush_timer_->active()) flush_timer_->start(Millis(0));
}

void LineWriter::flush() {
  if (busy_ || lines_.empty()) return;
  busy_ = true;
  const std::size_t sent = lines_.size();
  worker_.run([write = write_, lines = std::exchange(lines_, {})] { return write(lines); },
              [this, sent](const Result& result) {
                busy_ = false;
                if (result.count < sent) lines_.clear();
                const std::size_t ended = waiting_.size() - lines_.size();
                for (std::size_t i = 0; i < ended; ++i) {
                  waiting_[i](i < result.count ? Verdict::delivered() : result.trouble);
                }
                waiting_.erase(waiting_.begin(),
                               waiting_.begin() + static_cast<std::ptrdiff_t>(ended));
                flush();
              });
}

}  // namespace kite
