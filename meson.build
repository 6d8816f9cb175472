project(
  'kite',
  'cpp',
  version: '0.3.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'werror=true', 'buildtype=plain', 'optimization=2'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  cpp.get_supported_arguments(
    '-Wconversion',
    '-Wshadow',
    '-Wold-style-cast',
    '-Woverloaded-virtual',
    # Designated initializers leave the other members at their defaults on purpose.
    '-Wno-missing-field-initializers',
    # GCC 12 reports overlaps in std::string concatenation that cannot happen (its bug 105329).
    '-Wno-restrict',
  ),
  language: 'cpp',
)

uv_dep = dependency('libuv', include_type: 'system')
websockets_dep = dependency('libwebsockets', version: '>=4.1', include_type: 'system')
# The subproject also installs the plugin header, its pkg-config file and the example plugin.
kite_sink_dep = subproject('kite-sink-sdk').get_variable('kite_sink_dep')
libraries = [
  uv_dep,
  websockets_dep,
  kite_sink_dep,
  dependency('libcurl', version: '>=7.87'),
  dependency('simdjson'),
  dependency('sqlite3', version: '>=3.37'),
  dependency('liblz4'),
  dependency('fmt'),
  dependency('re2'),
  dependency('openssl', version: '>=3'),
  dependency('tomlplusplus'),
  dependency('yaml-cpp'),
  cpp.find_library('cctz', has_headers: 'cctz/time_zone.h'),
  dependency('CLI11'),
  dependency('threads'),
  cpp.find_library('http_parser', has_headers: 'http_parser.h'),
]
includes = include_directories('.', 'src')

configure_file(
  input: 'src/base/version.hpp.in',
  output: 'version.hpp',
  configuration: {'VERSION': meson.project_version()},
)

subdir('src')
subdir('filters')
subdir('sinks')

# Every build has the nats sink and source, so that manifests, the reference and the schema are the same for all.
nats_dep = dependency('libnats', version: '>=3.4', required: get_option('nats'), include_type: 'system')
libraries += nats_dep
core_sources += files(
  nats_dep.found() ? 'src/io/nats_connection.cpp' : 'src/io/nats_absent.cpp',
  'src/io/nats_jetstream.cpp',
  'src/io/nats_link.cpp',
  'src/manifest/nats_options.cpp',
  'src/sources/nats.cpp',
  'src/sources/nats_options.cpp',
)
sink_sources += files('sinks/nats.cpp', 'sinks/nats_stream_terms.cpp', 'sinks/nats_subject.cpp')
if nats_dep.found()
  # Not linked, but compiled and linted, so that it cannot rot.
  static_library('nats-absent', 'src/io/nats_absent.cpp', include_directories: includes, dependencies: libraries)
endif
summary('NATS', nats_dep.found(), bool_yn: true)

kite_library = static_library(
  'kite',
  core_sources + filter_sources + sink_sources,
  include_directories: includes,
  dependencies: libraries,
  cpp_pch: 'src/pch/standard.hh',
  pic: false,
)
kite_dep = declare_dependency(link_with: kite_library, include_directories: includes, dependencies: libraries)

kite_program = executable(
  'kite',
  'src/cli/main.cpp',
  dependencies: kite_dep,
  install: true,
)

subdir('packaging')
subdir('tests')
