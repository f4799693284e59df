wire_sources = files(
  'wire/archive.c', 'wire/bytes.c', 'wire/frame.c', 'wire/io.c', 'wire/link.c', 'wire/loop.c',
  'wire/pack.c', 'wire/relay.c', 'wire/stream.c', 'wire/tree.c', 'wire/unpack.c',
)
guest_sources = files(
  'guest/files.c', 'guest/guest.c', 'guest/output.c', 'guest/ports.c', 'guest/processes.c',
)
jail_sources = files(
  'jail/check.c', 'jail/jail.c', 'jail/root.c',
)
base_sources = files(
  'base/child.c', 'base/error.c', 'base/event.c', 'base/excerpt.c', 'base/files.c', 'base/ids.c',
  'base/json.c', 'base/message.c', 'base/settings.c', 'base/state.c', 'base/string_sets.c',
  'base/threads.c',
)
client_sources = files(
  'client/call.c', 'client/connection.c', 'client/copy.c', 'client/pump.c',
)
cli_sources = files(
  'cli/agent.c', 'cli/cp.c', 'cli/drafts.c', 'cli/exec.c', 'cli/help.c', 'cli/machine.c',
  'cli/options.c', 'cli/signals.c', 'cli/summary.c', 'cli/table.c', 'cli/terminal.c',
  'cli/transcript.c', 'cli/workspaces.c',
)
engine_sources = files(
  'policy/names.c',
  'http/client.c', 'http/headers.c', 'http/server.c',
  'provider/provider.c',
  'provider/native/diagnose.c', 'provider/native/native.c', 'provider/native/survey.c',
  'provider/native/tools.c',
  'provider/native/view.c',
  'sandbox/hub.c', 'sandbox/process.c', 'sandbox/sandbox.c', 'sandbox/snapshot.c',
  'sandbox/transfer.c',
  'repo/apply.c', 'repo/capture.c', 'repo/checkout.c', 'repo/git.c', 'repo/landing.c',
  'repo/parcel.c', 'repo/repo.c', 'repo/staging.c', 'repo/trees.c', 'repo/worktree.c',
  'store/events.c', 'store/query.c', 'store/schema.c', 'store/sessions.c', 'store/store.c',
  'store/usage.c', 'store/workspaces.c',
  'gateway/grant.c', 'gateway/meter.c', 'gateway/models.c', 'gateway/upstream.c',
  'harness/agent.c', 'harness/claude.c', 'harness/claude_items.c', 'harness/claude_usage.c', 'harness/harness.c',
  'harness/lines.c',
  'engine/box.c', 'engine/command.c', 'engine/conversation.c', 'engine/doctor.c', 'engine/draft.c',
  'engine/engine.c', 'engine/follow.c', 'engine/idle.c', 'engine/keep.c', 'engine/lifecycle.c', 'engine/marks.c',
  'engine/origin.c', 'engine/recovery.c', 'engine/sieve.c', 'engine/throwaway.c', 'engine/turn.c',
  'engine/workspace.c',
  'api/call.c', 'api/commands.c', 'api/drafts.c', 'api/machine.c', 'api/operations.c',
  'api/table.c', 'api/turns.c', 'api/workspaces.c',
  'server/socket.c',
)

# paddock-guest: static, so that it runs in any image, and with libc alone.
seccomp_compile = executable('seccomp-compile', 'jail/seccomp_compile.c', data['syscalls'],
  dependencies: dependency('libseccomp', native: true),
  native: true,
)
seccomp_program = custom_target(output: 'seccomp_program.c', command: seccomp_compile, capture: true)
executable('paddock-guest', 'guest/main.c', wire_sources, guest_sources, jail_sources, seccomp_program,
  # ASan cannot be linked statically. This code meets it in the unit tests.
  c_args: get_option('sanitize') ? ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error'] : [],
  # glibc warns at link time of the functions that would need shared libraries after all.
  link_args: ['-static', '-Wl,--fatal-warnings'],
  override_options: ['b_pie=false'],
  install: true,
)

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
  link_with: static_library('cli', cli_sources, dependencies: client),
  dependencies: client,
)
executable('paddock', 'cli/main.c', dependencies: cli, install: true)

to_programs = get_option('bindir')
foreach level : get_option('libdir').split('/')
  to_programs = '..' / to_programs
endforeach
export_list = files('client/libpaddock.map')
shared_library('paddock', 'client/public.c',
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
  dependency('sqlite3', version: '>= 3.35'),
  dependency('libcurl', version: '>= 7.85'),
  dependency('libmicrohttpd', version: '>= 0.9.75'),
]
engine = declare_dependency(
  link_with: static_library('engine', engine_sources,
    data['credentials'], data['disposable'], data['host_etc'], data['runs_on_host'],
    data['workspace_names'],
    dependencies: engine_needs,
  ),
  dependencies: engine_needs,
)
executable('paddockd', 'server/main.c', dependencies: engine, install: true)
