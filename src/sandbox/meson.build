sandbox_sources = files(
  'hub.c',
  'limits.c',
  'process.c',
  'sandbox.c',
  'snapshot.c',
  'transfer.c',
)
