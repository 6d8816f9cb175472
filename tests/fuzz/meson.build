# Each is NAME.cpp. scripts/fuzz also gives it NAME.dict and seeds/NAME/, if they are there.
fuzz_targets = [
  'bodies',
  'durations',
  'events',
  'frames',
  'globs',
  'manifest',
  'mcp',
  'signatures',
  'triggers',
  'websocket',
  'yaml',
]

if not get_option('fuzz')
  # Never built. It is here so that the linters know the flags.
  fuzz_sources = ['support/entry.cpp']
  foreach name : fuzz_targets
    fuzz_sources += name + '.cpp'
  endforeach
  static_library('fuzz-lint', fuzz_sources, dependencies: kite_dep, build_by_default: false)
  subdir_done()
endif

# Instrumented code is slow to compile, so what no parser reaches is left out, and only the code
# that reads every byte is optimized.
sources_by_level = {'0': [], '1': []}
foreach layer, sources : layer_sources
  level = layer in ['base', 'event', 'json'] ? '1' : '0'
  foreach source : sources
    if layer not in ['cli', 'engine', 'ops'] or fs.stem(source) == 'manifest'
      sources_by_level += {level: sources_by_level[level] + source}
    endif
  endforeach
endforeach

fuzz_args = [
  '-fsanitize=fuzzer,address,undefined',
  '-fno-sanitize-recover=all',
  '-gline-tables-only',
  '-D_GLIBCXX_ASSERTIONS',
  '-fpch-instantiate-templates',
  # With a timestamp in the precompiled header, ccache could reuse nothing.
  '-Xclang',
  '-fno-pch-timestamp',
]
fuzzed_libraries = []
foreach level, sources : sources_by_level
  fuzzed_libraries += static_library(
    'fuzzed-O' + level,
    sources,
    cpp_args: fuzz_args,
    cpp_pch: '../../src/pch/standard.hh',
    include_directories: includes,
    dependencies: libraries,
    override_options: ['optimization=' + level],
    pic: false,
  )
endforeach

foreach name : fuzz_targets
  executable(
    'fuzz-' + name,
    name + '.cpp',
    'support/entry.cpp',
    # The checks' own branches would only slow the search down, and pad the coverage.
    cpp_args: fuzz_args + '-fno-sanitize=fuzzer,fuzzer-no-link',
    link_args: fuzz_args[0],
    link_with: fuzzed_libraries,
    include_directories: includes,
    dependencies: libraries,
    override_options: ['optimization=1'],
  )
endforeach
