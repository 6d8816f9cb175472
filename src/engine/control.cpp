#include "engine/control.hpp"

#include <poll.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/limits.hpp"
#include "json/build.hpp"
#include "json/check.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxCallers = 32;
constexpr std::size_t kMaxRequestBytes = 64 * kKiB;
constexpr Millis kRequestDeadline{5000};

}  // namespace

ControlServer::ControlServer(Loop& loop, const std::string& path, Handler handler)
    : loop_(loop),
      handler_(std::move(handler)),
      listener_(loop, path, {}, [this](Fd socket) { welcome(std::move(socket)); }) {}

void ControlServer::welcome(Fd socket) {
  if (callers_.size() == kMaxCallers) return;
  const auto caller = callers_.emplace(callers_.end());
  const Task hang_up = [this, caller] { callers_.erase(caller); };
  caller->stream.emplace(
      loop_, std::move(socket),
      Stream::Listener{[this, caller](std::string_view bytes) { hear(caller, bytes); }, hang_up,
                       hang_up});
  caller->deadline = loop_.timer(hang_up);
  caller->deadline->start(kRequestDeadline);
}

void ControlServer::hear(CallerRef caller, std::string_view bytes) {
  caller->request += bytes;
  if (!caller->request.ends_with('\n') && caller->request.size() <= kMaxRequestBytes) return;
  caller->stream->set_reading(false);
  caller->deadline->stop();
  const Reply reply = caller->lifetime.bind([caller](const std::string& json) {
    caller->stream->write(json + "\n");
    caller->deadline->start(kRequestDeadline);
  });
  try {
    if (caller->request.size() > kMaxRequestBytes) {
      throw Error("the request is larger than the limit of {} KiB", kMaxRequestBytes / kKiB);
    }
    if (json::check(caller->request)) throw Error("the request is not JSON");
    handler_(json::View(caller->request), reply);
  } catch (const Error& error) {
    reply(json::Object().add("error", error.what()).text());
  }
}

std::optional<std::string> ask_running_kite(const std::string& socket_path,
                                            const std::string& request, Millis patience) {
  const Fd socket = connect_unix(socket_path);
  if (!socket && (errno == ENOENT || errno == ECONNREFUSED)) return std::nullopt;
  if (!socket) throw Error("cannot reach the running kite at {}: {}", socket_path, errno_text());
  write_all(socket.get(), request + "\n");
  std::string answer;
  while (!answer.ends_with('\n')) {
    pollfd waiting{socket.get(), POLLIN, 0};
    const std::string bytes = poll(&waiting, 1, static_cast<int>(patience.count())) > 0
                                  ? read_some(socket.get(), 64 * kKiB, socket_path)
                                  : "";
    if (bytes.empty()) throw Error("the running kite at {} gave no answer", socket_path);
    answer += bytes;
  }
  if (json::check(answer)) throw Error("the answer from {} is not JSON", socket_path);
  if (const auto error = json::View(answer)["error"].string()) throw Error("{}", *error);
  return answer;
}

}  // namespace kite
