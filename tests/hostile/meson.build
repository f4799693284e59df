# The real guest's own objects, with guest.c here between them and their link. It is not installed.
executable('hostile-guest', 'floods.c', 'guest.c', 'lies.c', 'stalls.c',
  objects: guest.extract_all_objects(recursive: true),
  include_directories: include_directories('../../src'),
  dependencies: cc.find_library('resolv', static: true),
  link_args: ['-static', '-Wl,--wrap=link_new'],
  override_options: ['b_pie=false'],
)
