# Only scripts/bench needs these.
executable(
  'bare-receiver',
  'bare_receiver.cpp',
  dependencies: [websockets_dep, uv_dep],
  build_by_default: false,
)
executable(
  'bare-commit',
  'bare_commit.cpp',
  dependencies: dependency('sqlite3'),
  build_by_default: false,
)
