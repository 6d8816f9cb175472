# The power-loss tests name it in LD_PRELOAD, and look for it here, below the folder of kite itself.
shared_module(
  'power-vfs',
  'vfs.cpp',
  name_prefix: '',
  include_directories: includes,
  dependencies: dependency('sqlite3'),
)
