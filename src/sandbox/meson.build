sandbox_sources = files(
  'dial.c',
  'entries.c',
  'hub.c',
  'lending.c',
  'limits.c',
  'process.c',
  'sandbox.c',
  'saving.c',
  'snapshot.c',
  'sockets.c',
  'transfer.c',
)
