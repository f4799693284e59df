project('paddock', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true', 'libdir=lib',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPADDOCK_VERSION="@0@"'.format(meson.project_version()),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72',
  cc.get_supported_arguments(
    '-fstack-protector-strong', '-fstack-clash-protection',
    '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wvla',
    # Callbacks ignore some of what they are given, and tables leave their last columns out.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  ),
  language: 'c',
)
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

sanitizers = get_option('sanitize') ? [
  '-fsanitize=address,undefined', '-fno-sanitize-recover=all', '-fno-omit-frame-pointer',
] : []
if get_option('fuzz')
  sanitizers += '-fsanitize=fuzzer-no-link'
endif
# What every dynamically linked target is built with.
common = declare_dependency(
  include_directories: include_directories('src', 'include'),
  compile_args: sanitizers,
  link_args: sanitizers,
  dependencies: dependency('threads'),
)
if get_option('sanitize_threads')
  subdir('tests/threads')
  common = declare_dependency(dependencies: [common, thread_sanitizer])
endif

data = {}
embed_list = find_program('tools/embed-list')
foreach name : [
  'closed_hosts', 'credentials', 'decisive', 'disposable', 'host_etc', 'presets', 'runs_on_host', 'syscalls',
  'syscalls_nesting', 'workspace_names',
]
  data += {name: custom_target(
    input: 'data' / name + '.list', output: name + '.c', command: [embed_list, '@INPUT@'], capture: true,
  )}
endforeach

embed_text = find_program('tools/embed-text')
foreach file : [
  'apparmor.profile', 'bash_completion.bash', 'builtin_prompt.txt', 'fish_completion.fish', 'guards.txt',
  'manual.roff', 'opencode_plugin.js', 'prices.txt', 'standard_image.sh', 'zsh_completion.zsh',
]
  name = file.split('.')[0]
  data += {name: custom_target(
    input: 'data' / file,
    output: name + '.c',
    command: [embed_text, '@INPUT@'],
    capture: true,
  )}
endforeach

# Only esbuild knows what the web app is made of, and it is quick.
web_assets = custom_target(
  output: 'web_assets.c',
  command: [find_program('tools/embed-web'), '@OUTPUT@'],
  build_always_stale: true,
  build_by_default: false,
)

subdir('src')
if get_option('guest_only')
  subdir_done()
endif
subdir('packaging')
if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
  subdir('tests/hostile')
endif
