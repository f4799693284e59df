gateway_sources = files(
  'egress.c',
  'grant.c',
  'meter.c',
  'models.c',
  'outward.c',
  'plain_http.c',
  'reach.c',
  'registry.c',
  'tls_hello.c',
  'tunnel.c',
  'upstream.c',
)
