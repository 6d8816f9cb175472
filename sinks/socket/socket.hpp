#pragma once

#include "delivery/sink.hpp"
#include "io/unix_socket.hpp"

namespace kite {

/// Further connections are closed at once.
inline constexpr std::size_t kMaxSocketConsumers = 128;

inline Verdict no_consumer() { return Verdict::absent("no consumer is connected"); }

/// Every consumer gets every line, and a line is delivered once it has been read.
std::unique_ptr<Sink> open_broadcast_socket(const std::string& path, const SocketAccess& access,
                                            const SinkContext& context);

/// One consumer gets each line, and a line is delivered once it is acknowledged.
std::unique_ptr<Sink> open_acking_socket(const std::string& path, const SocketAccess& access,
                                         std::size_t window, const SinkContext& context);

}  // namespace kite
