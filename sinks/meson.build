sink_sources = files(
  'exec.cpp',
  'proxy.cpp',
  'registry.cpp',
  'socket/acking.cpp',
  'socket/broadcast.cpp',
  'socket/reader.cpp',
  'socket/socket.cpp',
  'stdout.cpp',
)
