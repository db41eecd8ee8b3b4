if get_option('tests')
  executable('unit', 'unit/main.c', 'unit/trial.c', 'unit/base_test.c', 'unit/kinds_test.c', 'unit/workload_test.c',
    'unit/track_test.c', 'unit/fields_test.c', 'unit/language_test.c', 'unit/detect_test.c', 'unit/store_test.c',
    'unit/retention_test.c', 'unit/baseline_test.c',
    'unit/supervisor_test.c', 'unit/wrapper_test.c', 'unit/worker_test.c', 'unit/network_test.c',
    'unit/calls_test.c', 'unit/secrets_test.c', 'unit/shortlist_test.c',
    dependencies: [core, dependency('cmocka')], build_by_default: not get_option('fuzzers'),
    c_args: '-DTRACES="@0@"'.format(meson.current_source_dir() / 'traces'))
  executable('bare-reader', 'bench/bare_reader.c', dependencies: core)
  executable('load', 'bench/load.c', dependencies: core)
endif

if get_option('fuzzers')
  executable('fuzzer', 'fuzz/targets.c', dependencies: core, link_args: '-fsanitize=fuzzer')
endif
