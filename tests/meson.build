subdir('bench')
subdir('e2e/data/plugins')
subdir('fuzz')
subdir('power')

executable(
  'cron-slots',
  'e2e/data/cron_slots.cpp',
  dependencies: kite_dep,
  override_options: ['optimization=0'],
)

# By its header, because Debian's package has no pkg-config file.
if cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  # Unlike the other unit tests, it runs for far longer than it compiles.
  simulation = static_library(
    'simulation',
    'unit/simulation_test.cpp',
    cpp_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
    dependencies: kite_dep,
    pic: false,
  )
  unit_tests = executable(
    'kite-unit',
    'unit/authority_test.cpp',
    'unit/cron_test.cpp',
    'unit/digest_test.cpp',
    'unit/http_test.cpp',
    'unit/index_test.cpp',
    'unit/input_test.cpp',
    'unit/json_test.cpp',
    'unit/lane_test.cpp',
    'unit/main.cpp',
    'unit/manifest_test.cpp',
    'unit/matching_test.cpp',
    'unit/queue_test.cpp',
    'unit/relay_test.cpp',
    'unit/text_test.cpp',
    'unit/websocket_test.cpp',
    cpp_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
    dependencies: kite_dep,
    link_whole: simulation,
    # They take far longer to optimize than to run.
    override_options: ['optimization=0'],
  )
  test('unit', unit_tests, workdir: meson.project_source_root(), timeout: 300)
endif
