server_sources = files(
  'socket.c',
)
