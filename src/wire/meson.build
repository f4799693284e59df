wire_sources = files(
  'archive.c',
  'bytes.c',
  'frame.c',
  'io.c',
  'link.c',
  'loop.c',
  'pack.c',
  'relay.c',
  'stream.c',
  'tether.c',
  'tree.c',
  'unpack.c',
)
