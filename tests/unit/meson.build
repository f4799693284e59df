unit = executable('unit',
  files(
    'main.c', 'apply.c', 'archive.c', 'base.c', 'diagnose.c', 'guards.c', 'guest.c', 'harness.c',
    'hosts.c', 'link.c', 'meter.c', 'names.c', 'openings.c', 'operations.c', 'registry.c', 'rig.c',
    'sandbox.c', 'store.c',
  ),
  guest_sources,
  dependencies: [engine, cli],
)
test('unit', unit, protocol: 'tap', env: {'G_SLICE': 'always-malloc'}, timeout: 300)
