#include "engine/sink_list.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/log.hpp"
#include "base/text.hpp"

namespace kite {

void SinkList::set(const std::vector<queue::SinkEntry>& sinks) {
  std::vector<std::string> names;
  std::ranges::transform(sinks, std::back_inserter(names), &queue::SinkEntry::name);
  records_.erase_those_of_other_sinks(names);
  ++changes_under_way_;
  storage_.write(
      [sinks](queue::Queue& queue) {
        const bool any_released = queue::release_retyped(queue, sinks);
        queue::register_sinks(queue, sinks);
        return any_released;
      },
      [this](bool any_released) {
        --changes_under_way_;
        if (any_released) listener_.on_released();
        if (!is_burying_) bury_page();
      });
}

void SinkList::bury_page() {
  is_burying_ = true;
  storage_.write([](queue::Queue& queue) { return queue::orphan_page(queue, wall_time()); },
                 [this](const std::optional<queue::Orphans>& page) {
                   is_burying_ = false;
                   if (page) dead_letters_[page->sink] += page->count;
                   // A change that is under way may bring the sink back, and goes on from here.
                   page&& changes_under_way_ == 0 ? bury_page() : report();
                   listener_.on_page(page ? page->settled : std::vector<Seq>());
                 });
}

void SinkList::report() {
  for (const auto& [sink, count] : std::exchange(dead_letters_, {})) {
    log::warn("sink {} is no longer in the manifest: {} that waited for it became dead letters",
              sink, plural(count, "event"));
  }
}

}  // namespace kite
