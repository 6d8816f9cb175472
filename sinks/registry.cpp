#include "sinks/registry.hpp"

namespace kite {

SinkKind exec_sink();
SinkKind proxy_sink();
SinkKind socket_sink();
SinkKind stdout_sink();

const std::vector<SinkKind>& sink_kinds() {
  static const std::vector<SinkKind> kinds{
      stdout_sink(),
      proxy_sink(),
      socket_sink(),
      exec_sink(),
  };
  return kinds;
}

}  // namespace kite
