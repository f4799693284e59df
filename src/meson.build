# Each folder lists its own files, as FOLDER_sources.
foreach folder : [
  'wire', 'guest', 'jail', 'station', 'base', 'client', 'cli', 'policy', 'http', 'provider', 'sandbox', 'repo',
  'rootfs', 'store', 'account', 'gateway', 'harness', 'environment', 'engine', 'api', 'server',
]
  subdir(folder)
endforeach

# paddock-guest: static, so that it runs in any image, and with libc alone.
seccomp_compile = executable('seccomp-compile', 'jail/seccomp_compile.c', data['syscalls'],
  data['syscalls_nesting'],
  dependencies: dependency('libseccomp', native: true),
  c_args: ['-D_GNU_SOURCE', '-Wno-missing-field-initializers'],
  native: true,
)
cpu = host_machine.cpu_family()
seccomp_program = custom_target(output: 'seccomp_program.c', command: [seccomp_compile, cpu], capture: true)
guest_name = get_option('guest_only') ? 'paddock-guest-' + cpu : 'paddock-guest'
guest = executable(guest_name, 'guest/main.c', wire_sources, guest_sources, jail_sources,
  station_sources, seccomp_program,
  dependencies: cc.find_library('resolv', static: true),
  # ASan cannot be linked statically. This code meets it in the unit tests.
  c_args: get_option('sanitize') ? ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error'] : [],
  # glibc warns at link time of the functions that would need shared libraries after all.
  link_args: ['-static', '-Wl,--fatal-warnings'],
  override_options: ['b_pie=false'],
  install: true,
)
if get_option('guest_only')
  subdir_done()
endif

base_needs = [common, dependency('glib-2.0', version: '>= 2.72'), dependency('jansson')]
base = declare_dependency(
  link_with: static_library('base', wire_sources, base_sources, dependencies: base_needs),
  dependencies: base_needs,
)

client = declare_dependency(
  link_with: static_library('client', client_sources, dependencies: base),
  dependencies: base,
)
cli = declare_dependency(
  link_with: static_library('cli', cli_sources, data['apparmor'], data['bash_completion'],
    data['fish_completion'], data['zsh_completion'],
    dependencies: client,
  ),
  dependencies: client,
)
# Loading these takes a seventh of a whole `paddock exec`. They come first, so that the shared ones
# are left with nothing to provide. tests/threads calls GLib before a static one has started.
built_in = get_option('static_client') and not get_option('sanitize_threads') ? [
  dependency('glib-2.0', static: true), dependency('jansson', static: true),
] : []
# The tests start it thousands of times, and shared sanitizers add two fifths to each.
own_sanitizers = get_option('sanitize') ? cc.get_supported_link_arguments(
  '-static-libasan', '-static-libubsan',
) : []
executable('paddock', 'cli/main.c',
  dependencies: [built_in, cli],
  link_args: ['-Wl,--gc-sections', own_sanitizers],
  install: true,
)
executable('paddock-shell',
  'cli/shell/commands.c', 'cli/shell/editor.c', 'cli/shell/main.c', 'cli/shell/spawn.c',
  dependencies: [cli, dependency('libedit')],
  install: true,
)

to_programs = get_option('bindir')
foreach level : get_option('libdir').split('/')
  to_programs = '..' / to_programs
endforeach
export_list = files('client/libpaddock.map')
shared_library('paddock', library_sources,
  c_args: '-DPROGRAMS_FROM_LIBRARY="@0@"'.format(to_programs),
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'client/libpaddock.map',
  link_depends: export_list,
  dependencies: client,
  version: meson.project_version(),
  install: true,
)
install_headers('../include/paddock.h')
import('pkgconfig').generate(
  name: 'paddock', description: 'Sandboxes for coding agents', libraries: ['-L${libdir}', '-lpaddock'],
)

engine_needs = [
  base,
  dependency('sqlite3', version: '>= 3.37'),
  dependency('libarchive', version: '>= 3.6'),
  dependency('libcurl', version: '>= 7.85'),
  dependency('libmicrohttpd', version: '>= 0.9.75'),
  dependency('gnutls'),
  dependency('libsodium'),
  dependency('yaml-0.1'),
  dependency('zlib'),
  dependency('libxml-2.0', include_type: 'system'),
  cc.find_library('wslay', has_headers: 'wslay/wslay.h'),
]
engine = declare_dependency(
  link_with: static_library('engine',
    policy_sources, http_sources, provider_sources, sandbox_sources, repo_sources, rootfs_sources,
    store_sources, gateway_sources, harness_sources, engine_sources, api_sources, server_sources,
    environment_sources, account_sources,
    data['builtin_prompt'], data['closed_hosts'], data['credentials'], data['decisive'],
    data['disposable'], data['guards'], data['host_etc'],
    data['opencode_plugin'], data['presets'], data['prices'], data['runs_on_host'],
    data['standard_image'], data['workspace_names'], web_assets,
    dependencies: engine_needs,
  ),
  dependencies: engine_needs,
)
executable('paddockd', 'server/main.c', 'server/keeping.c', dependencies: [engine, client], install: true)
