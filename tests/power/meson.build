# The power-loss tests name it in LD_PRELOAD, and look for it here, below the folder of kite itself.
shared_module(
  'power-vfs',
  'vfs.cpp',
  name_prefix: '',
  include_directories: includes,
  # A sanitizer's runtime is linked into kite, where a preloaded library may not find it.
  cpp_args: '-fno-sanitize=all',
  dependencies: dependency('sqlite3'),
)
