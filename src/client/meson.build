client_sources = files(
  'call.c',
  'connection.c',
  'copy.c',
  'forward.c',
  'keeper.c',
  'login.c',
  'pump.c',
  'scope.c',
  'spawn.c',
  'tty.c',
  'variables.c',
)

# Only libpaddock has these, so they cost the command line nothing.
library_sources = files(
  'library/client.c',
  'library/dispatch.c',
  'library/ending.c',
  'library/exchange.c',
  'library/job.c',
  'library/options.c',
  'library/result.c',
  'library/session.c',
  'library/work.c',
)
