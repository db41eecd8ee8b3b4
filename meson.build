project('sandwatch', 'c', version: '0.1.0', meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true', 'b_lto=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DSANDWATCH_VERSION="@0@"'.format(meson.project_version()), language: 'c')
add_project_arguments(cc.get_supported_arguments(
  '-Wshadow', '-Wvla', '-Wwrite-strings', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Woverride-init', '-Wformat-security',
  # Callbacks share signatures, tables leave trailing members zero, and messages are cut to fit on purpose.
  '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wno-format-truncation',
  '-fstack-protector-strong', '-fstack-clash-protection'), language: 'c')
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none' and not get_option('fuzzers')
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# The supervisor runs as root, and is linked against no more than these.
root_libraries = [dependency('threads')]
foreach name : ['libuv', 'yaml-0.1', 'jansson', 'libsodium', 'libmnl']
  root_libraries += dependency(name)
endforeach
libraries = root_libraries + [dependency('libcurl', version: '>= 7.87'), cc.find_library('resolv')]
foreach name : ['libprotobuf-c', 'sqlite3', 'libmicrohttpd', 'gnutls', 'libpcre2-8', 'libseccomp', 'libpsl', 'libidn2', 'zlib']
  libraries += dependency(name)
endforeach

points = custom_target(input: 'schema/points.proto', output: ['points.pb-c.c', 'points.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@/schema', '--c_out=@OUTDIR@', 'points.proto'])

assets = custom_target(output: 'assets.c',
  input: files(
    'rules/default.yaml', 'rules/reserved.yaml', 'rules/strict.yaml', 'rules/tool-calls.yaml',
    'schema/migrations/001.sql', 'schema/migrations/002.sql', 'schema/migrations/003.sql',
    'schema/migrations/read-001.sql', 'schema/migrations/read-002.sql', 'schema/opensearch-template.json',
    'schema/queries/blind-spots.sql', 'schema/queries/busiest.sql', 'schema/queries/new-programs.sql',
    'schema/queries/repeat-offenders.sql', 'schema/queries/who-connected.sql', 'schema/queries/who-ran.sql', 'schema/queries/who-read.sql',
    'schema/queries/who-wrote.sql', 'dashboards/report.css', 'dashboards/console/index.html',
    'dashboards/console/sign-in.html', 'dashboards/console/style.css', 'dashboards/console/main.js',
    'dashboards/console/api.js', 'dashboards/console/baselines.js', 'dashboards/console/hints.js',
    'dashboards/console/columns.js', 'dashboards/console/dom.js', 'dashboards/console/lists.js',
    'dashboards/console/overview.js', 'dashboards/console/paging.js', 'dashboards/console/reading.js',
    'dashboards/console/sandbox.js', 'dashboards/console/sql.js', 'dashboards/console/time.js',
    'dashboards/console/timeline.js', 'dashboards/console/tuning.js', 'dashboards/console/widgets.js',
  ),
  command: [find_program('scripts/embed.py'), '@OUTPUT@', '@SOURCE_ROOT@', '@INPUT@'])

subdir('sink')
includes = include_directories('sink')
root_headers = []
foreach library : root_libraries
  root_headers += library.partial_dependency(compile_args: true, includes: true)
endforeach
root = static_library('root', root_sources, include_directories: includes, dependencies: root_headers)
confined = static_library('confined', sources, points, assets, include_directories: includes, dependencies: libraries)
core = declare_dependency(include_directories: includes, dependencies: libraries, sources: points[1], link_with: [confined, root])
executable('sandwatch', 'sink/cli/front.c', dependencies: core, install: true)
executable('sandwatch-core', 'sink/cli/main.c', dependencies: core, install: true)
executable('sandwatch-supervisor', 'sink/supervisor/main.c', include_directories: includes, link_with: root,
  dependencies: root_libraries, link_args: '-Wl,-Map=sandwatch-supervisor.map', install: true)

# A static one can be copied to a host that lacks our libraries.
wrapper_libraries = root_libraries
if get_option('static_wrapper')
  wrapper_libraries = []
  foreach name : ['yaml-0.1', 'jansson', 'libsodium']
    wrapper_libraries += dependency(name, static: true)
  endforeach
endif
executable('sandwatch-runsc', 'sink/wrapper/main.c', include_directories: includes, link_with: root,
  dependencies: wrapper_libraries, link_args: get_option('static_wrapper') ? ['-static-pie'] : [], install: true)

subdir('deploy')
if get_option('tests') or get_option('fuzzers')
  subdir('tests')
endif
