gateway_sources = files(
  'egress.c',
  'gate.c',
  'meter.c',
  'models.c',
  'outward.c',
  'plain_http.c',
  'prices.c',
  'reach.c',
  'registry.c',
  'tls_hello.c',
  'tunnel.c',
  'upstream.c',
)
