# Only scripts/bench needs it.
executable(
  'bare-receiver',
  'bare_receiver.cpp',
  dependencies: [websockets_dep, uv_dep],
  build_by_default: false,
)
