fuzz_sources = files(
  'agents.c',
  'archive.c',
  'audience.c',
  'builtin.c',
  'documents.c',
  'ducts.c',
  'e2b.c',
  'fuzz.c',
  'git.c',
  'guards.c',
  'http.c',
  'link.c',
  'model.c',
  'names.c',
  'openings.c',
  'project.c',
  'replies.c',
  'requests.c',
  'station.c',
  'terminal.c',
) + files('../../src/guest/dns.c') + station_sources
fuzz_needs = [engine, cli, cc.find_library('resolv')]

if get_option('fuzz')
  executable('fuzz', 'libfuzzer.c', 'mutate.c', fuzz_sources,
    dependencies: fuzz_needs, link_args: '-fsanitize=fuzzer',
  )
else
  test('corpus', executable('replay', 'replay.c', fuzz_sources, dependencies: fuzz_needs),
    args: meson.current_source_dir() / 'corpus',
    protocol: 'tap', env: {'G_SLICE': 'always-malloc'}, timeout: 300,
  )
endif
