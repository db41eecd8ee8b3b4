if get_option('tests')
  executable('unit', 'unit/main.c', 'unit/base_test.c', 'unit/track_test.c', 'unit/store_test.c', 'unit/daemon_test.c',
    dependencies: [core, dependency('cmocka')], build_by_default: not get_option('fuzzers'),
    c_args: '-DTRACES="@0@"'.format(meson.current_source_dir() / 'traces'))
  executable('bare-reader', 'bench/bare_reader.c', dependencies: core)
  executable('load', 'bench/load.c', dependencies: core)
endif

if get_option('fuzzers')
  executable('fuzzer', 'fuzz/targets.c', dependencies: core, link_args: '-fsanitize=fuzzer')
endif
