// When the engine stops, and the steps by which it does.
#include <algorithm>

#include "base/log.hpp"
#include "engine/engine.hpp"

namespace kite {
namespace {

// Together these stay well inside the 10 s that Docker gives before it kills.
constexpr Millis kFinishAttemptsWait{5000};
constexpr Millis kInterruptWait{1500};
constexpr Millis kCloseSourcesWait{1000};

constexpr Millis kInputPatience{30'000};

}  // namespace

void Engine::stop(Ending ending) {
  if (phase_ == Phase::running) {
    ending_ = ending;
    if (ending == Ending::asked) log::info("stopping");
    enter(Phase::finishing_attempts);
  } else if (phase_ == Phase::finishing_attempts) {
    enter(Phase::interrupting);
  }
}

void Engine::enter(Phase phase) {
  phase_ = phase;
  if (phase == Phase::finishing_attempts) {
    deadline_timer_->start(kFinishAttemptsWait);
    apply_back_pressure();
    enricher_.stop();
    for (const auto& lane : lanes_) lane->stop();
  } else if (phase == Phase::interrupting) {
    deadline_timer_->start(kInterruptWait);
    for (const auto& lane : lanes_) lane->interrupt();
  } else {
    deadline_timer_->start(kCloseSourcesWait);
    for (const NamedSource& named : sources_) named.source->close();
  }
  review_soon();
}

void Engine::review_soon() {
  if ((reads_file_ || phase_ != Phase::running) && !review_timer_->active()) {
    review_timer_->start(Millis(0));
  }
}

void Engine::review() {
  if (phase_ == Phase::running) {
    review_input();
  } else if (phase_ == Phase::closing_sources) {
    if (sources_finished()) loop_.stop();
  } else if (intake_.idle(false) && enricher_.idle() && lanes_idle()) {
    enter(Phase::closing_sources);
  }
}

void Engine::review_input() {
  if (sources_finished() && intake_.idle(true) && enricher_.idle() && lanes_idle()) {
    stop(Ending::drained);
    return;
  }
  // A lane that is only waiting for a lost sink must not cut short the others.
  const Lane* lost = nullptr;
  Millis patience_left{0};
  for (const auto& lane : lanes_) {
    if (const auto since = lane->outage().since()) {
      lost = lane.get();
      patience_left = std::max(patience_left, *since + kInputPatience - loop_.uptime());
    } else if (!lane->idle()) {
      return;
    }
  }
  const bool more_may_come =
      !enricher_.idle() || (intake_.blocked_by().empty() && lanes_.size() > 1 &&
                            !(sources_finished() && intake_.idle(true)));
  if (lost == nullptr || more_may_come) return;
  if (patience_left > Millis(0)) {
    deadline_timer_->start(patience_left);
    return;
  }
  log::error("giving up: sink {} stayed unavailable for {}: {}", lost->name(),
             format_duration(kInputPatience), lost->outage().reason());
  stop(Ending::gave_up);
}

bool Engine::sources_finished() const {
  return std::all_of(sources_.begin(), sources_.end(),
                     [](const NamedSource& named) { return named.source->status().finished; });
}

bool Engine::lanes_idle() const {
  return std::all_of(lanes_.begin(), lanes_.end(), [](const auto& lane) { return lane->idle(); });
}

}  // namespace kite
