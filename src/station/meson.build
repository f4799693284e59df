station_sources = files(
  'approach.c',
  'station.c',
  'upgrade.c',
  'websocket.c',
)
