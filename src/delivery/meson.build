sources = files(
  'backlog.cpp',
  'http_verdict.cpp',
  'lane.cpp',
  'line_writer.cpp',
  'options.cpp',
  'outage.cpp',
  'policy.cpp',
  'publisher.cpp',
  'recorder.cpp',
  'run_log.cpp',
  'sink.cpp',
)
