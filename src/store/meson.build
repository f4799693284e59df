store_sources = files(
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
