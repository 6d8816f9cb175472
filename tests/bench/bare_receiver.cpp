// The benchmark's baseline: libwebsockets on a libuv loop, as kite uses it, doing nothing with
// what it receives. It reassembles COUNT messages from 127.0.0.1:PORT, then prints "MESSAGES
// BYTES".

#include <libwebsockets.h>
#include <uv.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

namespace {

constexpr unsigned receive_buffer_bytes = 64 * 1024;
constexpr const char* relay_address = "127.0.0.1";

class Loop {
 public:
  Loop() {
    if (const int status = uv_loop_init(&loop_); status != 0) {
      throw std::runtime_error(uv_strerror(status));
    }
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { uv_loop_close(&loop_); }

  uv_loop_t* get() { return &loop_; }

 private:
  uv_loop_t loop_{};
};

// Owns a libwebsockets context on a loop that must outlive it.
class Context {
 public:
  Context(Loop& loop, lws_callback_function* callback, void* user) : loop_(loop.get()) {
    protocols_[0].name = "bare";
    protocols_[0].callback = callback;
    protocols_[0].rx_buffer_size = receive_buffer_bytes;

    std::array<void*, 1> loops{loop_};
    lws_context_creation_info info{};
    info.port = CONTEXT_PORT_NO_LISTEN;
    info.options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN;
    info.foreign_loops = loops.data();
    info.protocols = protocols_.data();
    info.pt_serv_buf_size = receive_buffer_bytes;
    info.gid = -1;
    info.uid = -1;
    info.user = user;
    info.pcontext = &context_;
    context_ = lws_create_context(&info);
    if (context_ == nullptr) {
      throw std::runtime_error("cannot start libwebsockets on a libuv loop");
    }
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // On a foreign loop the first call only starts closing handles; the second frees the context.
  ~Context() {
    lws_context_destroy(context_);
    uv_run(loop_, UV_RUN_DEFAULT);
    if (context_ != nullptr) {
      lws_context_destroy(context_);
    }
  }

  lws_context* get() { return context_; }

 private:
  uv_loop_t* loop_;
  std::array<lws_protocols, 2> protocols_{};  // The list ends with an empty entry.
  lws_context* context_ = nullptr;
};

class Receiver {
 public:
  void receive(int port, std::size_t count) {
    lws_client_connect_info info{};
    info.context = context_.get();
    info.address = relay_address;
    info.host = relay_address;
    info.port = port;
    info.path = "/ws";
    closed_ = lws_client_connect_via_info(&info) == nullptr;

    while (messages_ < count && !closed_) {
      uv_run(loop_.get(), UV_RUN_ONCE);
    }
    if (messages_ < count) {
      throw std::runtime_error("no connection after " + std::to_string(messages_) + " messages");
    }
    // Flushed, because this line stops the benchmark's clock.
    std::cout << messages_ << ' ' << bytes_ << std::endl;
  }

 private:
  static int on_event(lws* wsi, lws_callback_reasons reason, void* /*session*/, void* in,
                      std::size_t size) {
    switch (reason) {
      case LWS_CALLBACK_CLIENT_RECEIVE:
        owner(wsi).append(static_cast<const char*>(in), size, lws_is_final_fragment(wsi) != 0);
        break;
      case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
      case LWS_CALLBACK_CLIENT_CLOSED: owner(wsi).closed_ = true; break;
      default: break;
    }
    return 0;
  }

  static Receiver& owner(lws* wsi) {
    return *static_cast<Receiver*>(lws_context_user(lws_get_context(wsi)));
  }

  void append(const char* data, std::size_t size, bool ends_message) {
    message_.append(data, size);
    if (ends_message) {
      ++messages_;
      bytes_ += message_.size();
      message_.clear();
    }
  }

  std::string message_;
  std::size_t messages_ = 0;
  std::size_t bytes_ = 0;
  bool closed_ = false;
  Loop loop_;
  Context context_{loop_, on_event, this};  // Last, because it calls back while it closes.
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: bare-receiver PORT COUNT\n";
    return 2;
  }
  // libwebsockets would send even loopback through this proxy.
  unsetenv("http_proxy");
  lws_set_log_level(LLL_ERR, nullptr);
  try {
    Receiver().receive(std::stoi(argv[1]), std::stoul(argv[2]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bare-receiver: " << error.what() << '\n';
    return 1;
  }
}
