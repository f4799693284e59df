rootfs_sources = files(
  'import.c',
  'layer.c',
)
