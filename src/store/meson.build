store_sources = files(
  'checks.c',
  'events.c',
  'images.c',
  'projects.c',
  'query.c',
  'schema.c',
  'sessions.c',
  'store.c',
  'usage.c',
  'workspaces.c',
)
