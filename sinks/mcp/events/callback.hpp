#pragma once

#include <string>
#include <vector>

#include "http/client.hpp"
#include "json/build.hpp"

namespace kite::mcp {

/// One request to a callback, with a time limit. Destroying it cancels the request.
class Post : Pinned {
 public:
  struct Letter {
    Url url;
    std::string subscription;
    /// It is signed with each.
    std::vector<std::string> secrets;
    std::string id;
    std::string body;
  };
  struct Result {
    HttpAnswer answer;
    /// All that a client may learn of a failure; empty for a success.
    std::string_view category;
  };

  /// `done` may destroy this object.
  Post(Loop& loop, const Letter& letter, Millis timeout,
       const std::function<void(const Result&)>& done);

 private:
  std::unique_ptr<Timer> deadline_;
  HttpCall call_;
};

/// The id of a message that is no event.
std::string control_id(std::string_view type);

bool is_callback_secret(std::string_view text);

/// An entry of `callback_hosts`: a name or an address, and perhaps a port.
class CallbackHost {
 public:
  /// Throws an Error if it is not of that form.
  explicit CallbackHost(const std::string& text);

  const Url& url() const { return url_; }
  bool covers(const Url& url) const;

 private:
  Url url_;
  bool has_port_;
};

}  // namespace kite::mcp
