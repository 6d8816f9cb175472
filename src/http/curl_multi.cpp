#include "http/curl_multi.hpp"

#include <utility>

namespace kite {

CurlMulti::CurlMulti(Loop& loop, Done done)
    : loop_(loop),
      done_(std::move(done)),
      timer_(loop.timer([this] { act(CURL_SOCKET_TIMEOUT, 0); })),
      sockets_(loop, std::bind_front(&CurlMulti::on_ready, this)) {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw Error("cannot start libcurl");
  multi_ = curl_multi_init();
  if (multi_ == nullptr) throw Error("cannot start libcurl");
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timeout_change);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

CurlMulti::~CurlMulti() { curl_multi_cleanup(multi_); }

int CurlMulti::on_socket(CURL* /*easy*/, curl_socket_t socket, int what, void* self,
                         void* /*data*/) {
  auto& multi = *static_cast<CurlMulti*>(self);
  multi.loop_.guard([&] { multi.watch(socket, what); });
  return 0;
}

int CurlMulti::on_timeout_change(CURLM* /*multi*/, long millis, void* self) {
  Timer& timer = *static_cast<CurlMulti*>(self)->timer_;
  if (millis < 0) {
    timer.stop();
  } else {
    timer.start(Millis(millis));
  }
  return 0;
}

void CurlMulti::watch(curl_socket_t socket, int what) {
  if (what == CURL_POLL_REMOVE) {
    sockets_.forget(socket);
  } else {
    sockets_.want(socket, {(what & CURL_POLL_IN) != 0, (what & CURL_POLL_OUT) != 0});
  }
}

void CurlMulti::on_ready(curl_socket_t socket, Readiness ready) {
  act(socket, (ready.readable ? CURL_CSELECT_IN : 0) | (ready.writable ? CURL_CSELECT_OUT : 0));
}

void CurlMulti::act(curl_socket_t socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    done_(message->easy_handle, message->data.result);
  }
}

}  // namespace kite
