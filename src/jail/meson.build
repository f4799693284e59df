jail_sources = files(
  'check.c',
  'ids.c',
  'jail.c',
  'mounts.c',
  'plan.c',
  'root.c',
)
