# Only scripts/bench needs this.
executable(
  'bare-commit',
  'bare_commit.cpp',
  dependencies: dependency('sqlite3'),
  build_by_default: false,
)
