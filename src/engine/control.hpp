#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "io/stream.hpp"
#include "io/unix_socket.hpp"
#include "json/view.hpp"

/// How other commands reach a running kite: one line of JSON each way, on a socket of mode 0600.
namespace kite {

class ControlServer : Pinned {
 public:
  using Reply = std::function<void(const std::string& json)>;
  /// The request is valid JSON, and only good during the call. An Error thrown is sent as `error`.
  using Handler = std::function<void(json::View request, Reply reply)>;

  ControlServer(Loop& loop, const std::string& path, Handler handler);

 private:
  struct Caller {
    std::optional<Stream> stream;
    std::string request;
    std::unique_ptr<Timer> deadline;
    Lifetime lifetime;
  };
  using CallerRef = std::list<Caller>::iterator;

  void welcome(Fd socket);
  void hear(CallerRef caller, std::string_view bytes);

  Loop& loop_;
  Handler handler_;
  std::list<Caller> callers_;
  UnixListener listener_;
};

/// Blocks for up to `patience`. Returns nothing if no kite is listening, and throws an Error if it
/// does not answer, or answers with one.
std::optional<std::string> ask_running_kite(const std::string& socket_path,
                                            const std::string& request, Millis patience);

}  // namespace kite
