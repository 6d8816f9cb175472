configure_file(
  output: 'version.hpp',
  configuration: {'KITE_VERSION': '"@0@"'.format(meson.project_version())},
)

sink_sources += files(
  'catalog.cpp',
  'event_view.cpp',
  'http.cpp',
  'inbox.cpp',
  'mcp.cpp',
  'notifier.cpp',
  'rpc.cpp',
  'server.cpp',
  'standard_streams.cpp',
  'stdio.cpp',
  'tools.cpp',
)
