#include "io/loop.hpp"

#include "io/uv_handle.hpp"

namespace kite {
namespace {

class LoopTimer final : public Timer {
 public:
  LoopTimer(Loop& loop, Task callback) : handle_(loop, std::move(callback), uv_timer_init) {}

  void start(Millis delay) override {
    // The loop's idea of now is as old as the callback that is running.
    if (delay > Millis(0)) uv_update_time(handle_.get()->loop);
    uv_timer_start(handle_.get(), UvHandle<uv_timer_t>::call,
                   static_cast<std::uint64_t>(std::max(delay, Millis(0)).count()), 0);
  }
  void stop() override { uv_timer_stop(handle_.get()); }
  bool active() const override { return uv_is_active(handle_.base()) != 0; }

 private:
  UvHandle<uv_timer_t> handle_;
};

}  // namespace

void Mailbox::post(Task task) {
  const std::lock_guard lock(mutex_);
  if (doorbell_ == nullptr) return;
  tasks_.push_back(std::move(task));
  uv_async_send(doorbell_);
}

Loop::Loop() : native_(std::make_unique<uv_loop_t>()), doorbell_(std::make_unique<uv_async_t>()) {
  check_uv(uv_loop_init(native()), "start the event loop");
  check_uv(uv_async_init(native(), doorbell_.get(),
                         [](uv_async_t* bell) { static_cast<Loop*>(bell->data)->open_mail(); }),
           "start the event loop");
  doorbell_->data = this;
  mailbox_->doorbell_ = doorbell_.get();
}

Loop::~Loop() {
  {
    const std::lock_guard lock(mailbox_->mutex_);
    mailbox_->doorbell_ = nullptr;
    mailbox_->tasks_.clear();
  }
  while (!services_.empty()) services_.pop_back();
  uv_close(reinterpret_cast<uv_handle_t*>(doorbell_.get()), nullptr);
  flush_closed_handles();
  uv_loop_close(native());
}

void Loop::run() {
  uv_run(native(), UV_RUN_DEFAULT);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Loop::stop() { uv_stop(native()); }

void Loop::flush_closed_handles() {
  // A pending stop uses up one turn, and closing one handle may close another.
  for (int turn = 0; turn < 4; ++turn) uv_run(native(), UV_RUN_NOWAIT);
}

Instant Loop::now() const { return wall_time(); }

Millis Loop::uptime() const { return Millis(uv_now(native())); }

std::unique_ptr<Timer> Loop::timer(Task callback) {
  return std::make_unique<LoopTimer>(*this, std::move(callback));
}

void Loop::open_mail() {
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mailbox_->mutex_);
    tasks.swap(mailbox_->tasks_);
  }
  for (const Task& task : tasks) guard(task);
}

}  // namespace kite
