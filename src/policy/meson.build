policy_sources = files(
  'address.c',
  'guards.c',
  'hosts.c',
  'names.c',
  'presets.c',
  'security.c',
  'shell.c',
  'subjects.c',
)
