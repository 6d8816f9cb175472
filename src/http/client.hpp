#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/limits.hpp"
#include "http/headers.hpp"
#include "http/url.hpp"
#include "io/loop.hpp"

namespace kite {

struct HttpRequest {
  Url url;
  Headers headers;
  /// With one it is a POST, without a GET.
  std::optional<std::string> body;
  Millis connect_timeout{10'000};
  /// The rest of a longer answer is read and dropped.
  std::size_t max_answer_bytes = 4 * kKiB;
  /// In place of POST or GET.
  std::string method;
};

struct HttpAnswer {
  /// 0 if there was no answer.
  int status = 0;
  std::string body;
  std::optional<Millis> retry_after;
  /// Why there was no answer.
  std::string error;
  /// The request never left: there was no connection to put it on.
  bool unreachable = false;
  /// Only if it has a body or is no success, and up to 8 KiB of them.
  Headers headers;
  bool has_tls_fault = false;

  bool ok() const { return status >= 200 && status < 300; }
};

/// One request under way on the loop; destroying it cancels the request. Connections are shared
/// and reused, redirects are not followed, and the proxy variables apply.
class HttpCall : Pinned {
 public:
  /// `done` is never called from inside the constructor, and may destroy this object.
  HttpCall(Loop& loop, HttpRequest request, std::function<void(HttpAnswer)> done);
  ~HttpCall();

  /// 0 until the head of the answer has come.
  int status_so_far() const;

  class Transfer;

 private:
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace kite
