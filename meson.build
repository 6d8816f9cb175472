project(
  'kite',
  'cpp',
  version: '0.4.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=plain', 'optimization=2'],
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
    # With --gc-sections, for a smaller program, most of which stays in memory.
    '-ffunction-sections',
  ),
  language: 'cpp',
)

add_project_link_arguments(cpp.get_supported_link_arguments('-Wl,--gc-sections'), language: 'cpp')

uv_dep = dependency('libuv', include_type: 'system')
websockets_dep = dependency('libwebsockets', version: '>=4.1', include_type: 'system')
# The subproject also installs the plugin header, its pkg-config file and the example plugin.
kite_sink_dep = subproject('kite-sink-sdk').get_variable('kite_sink_dep')
fs = import('fs')
llhttp_dep = dependency('libllhttp', version: '>=8.1', required: false, include_type: 'system')
if not llhttp_dep.found()
  # Debian 12 has only llhttp's C sources, in node-llhttp. scripts/setup unpacks that into .llhttp.
  llhttp_share = fs.is_dir('/usr/share/llhttp') ? '/usr/share' : '.llhttp/usr/share'
  if not fs.is_dir(llhttp_share / 'llhttp')
    error('llhttp is missing. Run scripts/setup, or install libllhttp-dev or node-llhttp.')
  endif
  add_languages('c', native: false)
  llhttp_includes = include_directories(llhttp_share / 'include/llhttp', is_system: true)
  llhttp_library = static_library(
    'llhttp',
    llhttp_share / 'llhttp/api.c',
    llhttp_share / 'llhttp/http.c',
    llhttp_share / 'llhttp/llhttp.c',
    # Version 8 is lax without this. Version 9 is always strict.
    c_args: '-DLLHTTP_STRICT_MODE=1',
    include_directories: llhttp_includes,
    override_options: ['warning_level=0', 'werror=false'],
  )
  llhttp_dep = declare_dependency(link_with: llhttp_library, include_directories: llhttp_includes)
endif
libraries = [
  uv_dep,
  websockets_dep,
  kite_sink_dep,
  dependency('libcurl', version: '>=7.87'),
  dependency('simdjson'),
  dependency('sqlite3', version: '>=3.37'),
  dependency('liblz4'),
  dependency('zlib', include_type: 'system'),
  dependency('fmt'),
  dependency('re2'),
  dependency('openssl', version: '>=3'),
  dependency('tomlplusplus'),
  dependency('yaml-cpp'),
  cpp.find_library('cctz', has_headers: 'cctz/time_zone.h'),
  cpp.find_library('wslay', has_headers: 'wslay/wslay.h'),
  dependency('CLI11'),
  dependency('threads'),
  llhttp_dep,
]
includes = include_directories('.', 'src')

configure_file(
  input: 'src/base/version.hpp.in',
  output: 'version.hpp',
  configuration: {'VERSION': meson.project_version()},
)

configure_file(
  input: 'src/lib/webhooks/tables.hpp.in',
  output: 'provider_tables.hpp',
  configuration: {
    'PROVIDERS': fs.read('src/lib/webhooks/providers.json'),
    'SAMPLES': fs.read('src/lib/webhooks/samples.json'),
  },
)

# Every build has the nats sink and source, so that manifests, the reference and the schema are the same for all.
nats_dep = dependency('libnats', version: '>=3.4', required: get_option('nats'), include_type: 'system')
libraries += nats_dep
summary('NATS', nats_dep.found(), bool_yn: true)

# Lowest first. A layer includes only those before it; scripts/check_layers.py reads this list.
layers = [
  'src/base',
  'src/json',
  'src/event',
  'src/io',
  'src/http',
  'src/manifest',
  'src/queue',
  'src/pipeline',
  'src/delivery',
  'src/lib',
  'filters',
  'src/sources',
  'sinks',
  'src/engine',
  'src/trust',
  'src/trial',
  'src/ops',
  'src/inspector',
  'src/cli',
]
# No event passes through these, so they are built to be small.
cold_layers = ['src/trust', 'src/trial', 'src/ops', 'src/inspector', 'src/cli']
layer_sources = {}
layer_libraries = []
foreach layer : layers
  # Each folder's meson.build sets `sources`.
  subdir(layer)
  layer_sources += {fs.name(layer): sources}
  layer_libraries += static_library(
    fs.name(layer),
    sources,
    include_directories: includes,
    dependencies: libraries,
    cpp_pch: 'src/pch/standard.hh',
    pic: false,
    override_options: layer in cold_layers and get_option('optimization') == '2' ? ['optimization=s'] : [],
  )
endforeach
kite_dep = declare_dependency(link_with: layer_libraries, include_directories: includes, dependencies: libraries)

kite_program = executable(
  'kite',
  'src/cli/main.cpp',
  dependencies: kite_dep,
  override_options: get_option('optimization') == '2' ? ['optimization=s'] : [],
  install: true,
)

subdir('packaging')
subdir('tests')
