jail_sources = files(
  'check.c',
  'ids.c',
  'jail.c',
  'mounts.c',
  'plan.c',
  'porter.c',
  'root.c',
  'settle.c',
  'survey.c',
)
