wrapped = [
  'eventfd_write', 'g_atomic_rc_box_release_full', 'g_once_init_enter', 'g_once_init_leave',
  'json_delete', 'poll',
]
thread_sanitizer = declare_dependency(
  compile_args: '-fsanitize=thread',
  link_args: ['-fsanitize=thread', '-Wl,--wrap=' + ',--wrap='.join(wrapped)],
  link_with: static_library('ordering', 'ordering.c',
    dependencies: [dependency('glib-2.0'), dependency('jansson')],
  ),
)
