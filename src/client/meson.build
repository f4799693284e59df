client_sources = files(
  'call.c',
  'connection.c',
  'copy.c',
  'forward.c',
  'login.c',
  'pump.c',
  'scope.c',
  'tty.c',
  'variables.c',
)
