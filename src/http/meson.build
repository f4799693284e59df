http_sources = files(
  'client.c',
  'dial.c',
  'headers.c',
  'listener.c',
  'outgoing.c',
  'rest.c',
  'route.c',
  'server.c',
  'tls.c',
  'transfer.c',
  'trust.c',
  'websocket.c',
)
