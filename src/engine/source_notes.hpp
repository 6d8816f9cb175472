#pragma once

#include "queue/storage.hpp"
#include "sources/source.hpp"

namespace kite {

class SourceNotes final : public SourceStore {
 public:
  explicit SourceNotes(queue::Storage& storage) : storage_(storage) {}

  void read_note(const std::string& source, std::function<void(std::string)> done) override {
    // As a write, so that it sees a save that is still on its way.
    storage_.write(
        [source](queue::Queue& queue) { return queue.state(kOwner, source).value_or(""); },
        std::move(done));
  }

  void save_note(const std::string& source, std::string note) override {
    storage_.write(
        [source, note = std::move(note)](queue::Queue& queue) {
          queue.set_state(kOwner, source, note);
          return true;
        },
        [](bool) {});
  }

 private:
  static constexpr std::string_view kOwner = "source";

  queue::Storage& storage_;
};

}  // namespace kite
