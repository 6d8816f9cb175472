#pragma once

#include <uv.h>

#include <functional>

#include "base/error.hpp"
#include "io/loop.hpp"

namespace kite {

inline void check_uv(int status, std::string_view action) {
  if (status < 0) throw Error("cannot {}: {}", action, uv_strerror(status));
}

/// Owns a libuv handle and its callback. libuv closes handles later, so both are freed then; that
/// also makes it safe to destroy the owner from inside the callback.
template <typename Native, typename... Args>
class UvHandle : Pinned {
 public:
  template <typename Init>
  UvHandle(Loop& loop, std::function<void(Args...)> callback, Init init) {
    auto block = std::make_unique<Block>(Block{{}, &loop, std::move(callback)});
    check_uv(init(loop.native(), &block->native), "watch for events");
    block->native.data = block.get();
    block_ = block.release();
  }

  ~UvHandle() {
    uv_close(base(), [](uv_handle_t* closed) { delete static_cast<Block*>(closed->data); });
  }

  Native* get() const { return &block_->native; }
  uv_handle_t* base() const { return reinterpret_cast<uv_handle_t*>(get()); }

  static void call(Native* native, Args... args) {
    auto* block = static_cast<Block*>(native->data);
    block->loop->guard([&] { block->callback(args...); });
  }

 private:
  struct Block {
    Native native;
    Loop* loop;
    std::function<void(Args...)> callback;
  };

  Block* block_;
};

}  // namespace kite
