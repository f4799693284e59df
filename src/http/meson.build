http_sources = files(
  'client.c',
  'dial.c',
  'headers.c',
  'route.c',
  'server.c',
  'transfer.c',
  'trust.c',
)
