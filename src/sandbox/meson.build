sandbox_sources = files(
  'dial.c',
  'hub.c',
  'limits.c',
  'process.c',
  'sandbox.c',
  'snapshot.c',
  'transfer.c',
)
