#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "io/clock.hpp"

struct uv_loop_s;
struct uv_async_s;

namespace kite {

using Task = std::function<void()>;

/// The way into a loop from other threads. It outlives the loop, and then drops what it is given.
class Mailbox : Pinned {
 public:
  /// Any thread. Tasks run on the loop in the order they were posted.
  void post(Task task);

 private:
  friend class Loop;

  std::mutex mutex_;
  std::vector<Task> tasks_;
  uv_async_s* doorbell_ = nullptr;
};

/// The event loop. It and all that is built on it belong to one thread, and nothing on that thread
/// may block. It must outlive its timers and watches.
class Loop final : public Clock {
 public:
  Loop();
  ~Loop() override;

  /// Returns after `stop`. Throws what a callback threw.
  void run();
  void stop();

  Instant now() const override;
  Millis uptime() const override;
  std::unique_ptr<Timer> timer(Task callback) override;

  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  uv_loop_s* native() const { return native_.get(); }

  /// Finishes closing the handles of objects that were destroyed after `run` returned.
  void flush_closed_handles();

  /// Runs code that a C library called back. An exception must not cross the library, so it is
  /// kept for `run` to throw.
  template <typename Function>
  void guard(Function&& function) noexcept {
    try {
      function();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
      stop();
    }
  }

  /// This loop's one `Service`, made from the loop at first use.
  template <typename Service>
  Service& service() {
    static constexpr char kTag = 0;
    for (const auto& [tag, instance] : services_) {
      if (tag == &kTag) return *static_cast<Service*>(instance.get());
    }
    auto made = std::make_shared<Service>(*this);
    services_.emplace_back(&kTag, made);
    return *made;
  }

 private:
  void open_mail();

  std::unique_ptr<uv_loop_s> native_;
  std::unique_ptr<uv_async_s> doorbell_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::vector<std::pair<const void*, std::shared_ptr<void>>> services_;
  std::exception_ptr failure_;
};

/// A member for objects that may be gone by the time work on another thread reports back.
class Lifetime : Pinned {
 public:
  /// `callback`, made to do nothing once this object is destroyed. Call it on the loop.
  template <typename Callback>
  auto bind(Callback callback) const {
    return [alive = std::weak_ptr(alive_), callback = std::move(callback)](auto&&... args) mutable {
      if (!alive.expired()) callback(std::forward<decltype(args)>(args)...);
    };
  }

 private:
  std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
};

}  // namespace kite
