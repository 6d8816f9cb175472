#pragma once

#include <curl/curl.h>

#include <functional>
#include <memory>

#include "base/error.hpp"
#include "io/watch.hpp"

namespace kite {

using CurlEasy = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using CurlList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

template <typename Value>
void set_option(const CurlEasy& easy, CURLoption option, Value value) {
  const CURLcode code = curl_easy_setopt(easy.get(), option, value);
  if (code != CURLE_OK) throw Error("cannot set up a request: {}", curl_easy_strerror(code));
}

template <typename Value>
Value info_of(const CurlEasy& easy, CURLINFO what) {
  Value value{};
  curl_easy_getinfo(easy.get(), what, &value);
  return value;
}

/// Runs libcurl's transfers on the loop.
class CurlMulti : Pinned {
 public:
  /// It must not destroy this object.
  using Done = std::function<void(CURL* easy, CURLcode result)>;

  CurlMulti(Loop& loop, Done done);
  ~CurlMulti();

  CURLM* get() const { return multi_; }

 private:
  static int on_socket(CURL* easy, curl_socket_t socket, int what, void* self, void* data);
  static int on_timeout_change(CURLM* multi, long millis, void* self);
  void watch(curl_socket_t socket, int what);
  void on_ready(curl_socket_t socket, Readiness ready);
  void act(curl_socket_t socket, int events);

  Loop& loop_;
  Done done_;
  std::unique_ptr<Timer> timer_;
  FdSetWatch sockets_;
  CURLM* multi_ = nullptr;
};

}  // namespace kite
