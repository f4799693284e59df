#include "provider/native/native.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/files.h"
#include "base/string_sets.h"
#include "provider/native/diagnose.h"
#include "provider/native/folder.h"
#include "provider/native/steps.h"
#include "provider/native/tools.h"
#include "wire/pack.h"
#include "wire/scope.h"

#define START_TIMEOUT_MS 20000
#define REPLY_MAX 2048

typedef struct {
    Machine machine;
    char *folder;
    Cgroup cgroup;
    /* The sandbox's init. It is our child and only destroy() reaps it, so the pid stays its own. */
    pid_t pid;
} Native;

typedef struct {
    const MachineSpec *spec;
    const Tools *tools; /* NULL with an image. */
    Layout layout;
    JailStage failed;
} Attempt;

/* Such a sandbox makes files that are root's. */
static bool writes_as_root(const MachineSpec *spec)
{
    for (guint i = 0; i < spec->shares->len; i++)
        if (g_array_index(spec->shares, Share, i).is_writable)
            return geteuid() == 0;
    return false;
}

static uint32_t flags_for(const Attempt *attempt)
{
    const MachineSpec *spec = attempt->spec;
    return steps_usual_flags(spec->settings) | (spec->is_builder ? JAIL_BUILDER : 0) |
           (writes_as_root(spec) ? JAIL_NO_SET_ID : 0) |
           (spec->image && !attempt->layout.root_is_layer ? JAIL_IMAGE_IN_PLACE : 0);
}

static void describe(Buffer *out, const Native *native, const Attempt *attempt, const char *guest)
{
    const MachineSpec *spec = attempt->spec;
    Owner owner = owner_of_sandboxes(spec->settings);
    g_auto(GStrv) entrances = cgroup_entrances(&native->cgroup);
    g_autofree char *copy = g_build_filename(spec->folder, JAIL_ROOT, NULL);
    const char *root = spec->is_builder || attempt->layout.root_is_layer ? spec->image : copy;
    put_u32(out, owner.uid);
    put_u32(out, owner.gid);
    put_u32(out, flags_for(attempt));
    /* No kill gives back what is left in there, so it must not be able to hold all. */
    put_u64(out, spec->limits.memory / 2);
    put_strings(out, (const char *const *)entrances);
    put_string(out, spec->folder);
    put_string(out, attempt->layout.project_is_layer ? spec->layer : "");
    put_string(out, attempt->layout.project_is_layer && spec->prepared ? spec->prepared : "");
    put_string(out, spec->image ? root : "");
    put_string(out, spec->project_inside);
    steps_encode(out, spec, attempt->tools ? &attempt->tools->steps : NULL, guest, &native->cgroup);
}

/* All that is read here was written before the first workload ran, and can be believed. */
static bool await_guest(Native *native, const Wait *wait, JailStage *ret_failed, GError **error)
{
    for (;;) {
        auto_frame Frame reply = {0};
        if (!frame_receive(native->machine.stream, REPLY_MAX, wait, &reply))
            return fail_errno(error, "cannot start a sandbox: paddock-guest did not answer");
        Reader in = reader_of(&reply.payload);
        uint32_t first = 0, second = 0;
        const char *what;
        take_u32(&in, &first);
        take_u32(&in, &second);
        if (reply.type == JAIL_STARTED) {
            native->pid = (pid_t)first;
        } else if (reply.type == JAIL_FAILED && first < STAGE_COUNT && take_string(&in, &what)) {
            *ret_failed = first;
            return diagnose(first, (int)second, what, error);
        } else {
            native->machine.diverts = second;
            return (reply.type == GUEST_READY && first == GUEST_PROTOCOL) ||
                   fail(error, ERROR_FAILED,
                        "paddock-guest is of another version than the engine. "
                        "Run `paddock engine stop` and try again");
        }
    }
}

static void kill_init(Machine *machine)
{
    const Native *native = (Native *)machine;
    if (native->pid > 0)
        kill(native->pid, SIGKILL);
}

static void stop(Native *native)
{
    kill_init(&native->machine);
    close_fd(&native->machine.stream);
    if (native->pid > 0)
        child_reap(native->pid);
    native->pid = 0;
}

static bool converse(Native *native, Attempt *attempt, const char *guest, const Wait *wait,
                     GError **error)
{
    int stream = native->machine.stream;
    auto_frame Frame request = {.type = JAIL_BUILD};
    describe(&request.payload, native, attempt, guest);
    Wait patience = wait_for(START_TIMEOUT_MS, -1);
    if (!frame_send(stream, &request, &patience))
        return fail_errno(error, "cannot start a sandbox");
    bool is_prepared = layout_prepare(attempt->spec, &attempt->layout, wait, error);

    /* Not cancellable: the jail must get as far as telling us which child we have. If it has failed
     * already, it has said why. */
    patience = wait_for(START_TIMEOUT_MS, -1);
    if (is_prepared)
        frame_send(stream, &(Frame){.type = JAIL_PREPARED}, &patience);
    else
        shutdown(stream, SHUT_WR);
    return await_guest(native, &patience, &attempt->failed, is_prepared ? error : NULL) &&
           is_prepared;
}

static bool start(Native *native, Attempt *attempt, const Wait *wait, GError **error)
{
    Machine *machine = &native->machine;
    g_autofree char *programs = program_folder();
    g_autofree char *guest = g_build_filename(programs, "paddock-guest", NULL);

    machine->is_layered = attempt->layout.project_is_layer;
    machine->has_overlay = machine->is_layered || attempt->layout.root_is_layer;

    Stream far;
    if (!stream_open(STREAM_DUPLEX, &machine->stream, &far))
        return fail_errno(error, "cannot start a sandbox");
    ChildSpec child = {
        .argv = STRV(guest, "jail", machine->passes_fds ? "pass" : "relay"),
        .environment = STRV(NULL),
        .fds = {far.fd, far.fd, -1, -1},
    };
    pid_t jail = child_start(&child, error);
    close(far.fd);
    if (jail < 0)
        return false;

    bool ready = converse(native, attempt, guest, wait, error);
    if (!ready) {
        kill(jail, SIGKILL);
        stop(native);
    }
    child_reap(jail);
    return ready;
}

static void destroy(Machine *machine)
{
    Native *native = (Native *)machine;
    stop(native);
    cgroup_remove(&native->cgroup);
    g_strfreev(machine->variables);
    g_hash_table_unref(machine->home_files);
    g_free(machine->project_inside);
    g_free(native->folder);
    g_free(native);
}

/* In a folder that is root's, capabilities could mark a program as privileged for the host. */
static bool check_shares(const MachineSpec *spec, GError **error)
{
    return !writes_as_root(spec) || !g_str_equal(spec->settings->nesting, "allow") ||
           fail(error, ERROR_FORBIDDEN,
                "root cannot have a writable --mount together with `nesting = allow`. Run "
                "Paddock as an ordinary user");
}

static Machine *create(const MachineSpec *spec, const Wait *wait, GError **error)
{
    if (!check_shares(spec, error) || !folder_make(spec->folder, error))
        return NULL;
    g_autoptr(Tools) tools = spec->image ? NULL : tools_get(spec);
    Native *native = g_new0(Native, 1);
    native->folder = g_strdup(spec->folder);
    native->machine = (Machine){
        .provider = &native_provider,
        .stream = -1,
        .isolation = ISOLATION_NATIVE,
        .project_inside = g_strdup(spec->project_inside),
        .passes_fds = g_str_equal(spec->settings->streams, "pass"),
        .variables = tools ? g_strdupv(tools->variables) : NULL,
        .home_files = tools ? g_hash_table_ref(tools->home_files) : string_map_new(),
    };

    Attempt attempt = {spec, tools, layout_choose(spec), STAGE_COUNT};
    bool started = cgroup_create(&native->cgroup, &spec->limits, error) &&
                   start(native, &attempt, wait, error);
    if (!started && attempt.failed == STAGE_OVERLAY && attempt.layout.may_give_way) {
        g_clear_error(error);
        attempt.layout = (Layout){0};
        started = start(native, &attempt, wait, error);
    }
    if (started)
        return &native->machine;
    destroy(&native->machine);
    return NULL;
}

static bool list_changes(Machine *machine, Archive *listing)
{
    g_autofree char *top =
        g_build_filename(((Native *)machine)->folder, JAIL_FILES, LAYER_PROJECT, NULL);
    auto_close int root = open(top, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return root >= 0 && pack_listing(listing, root, true);
}

/* In this order, since a guest that is awake may be about to fork. As init, it gets all orphans. */
static bool is_still(Machine *machine)
{
    pid_t pid = ((Native *)machine)->pid;
    g_autofree char *status_file = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *children_file = g_strdup_printf("/proc/%d/task/%d/children", pid, pid);
    g_autofree char *status = NULL, *children = NULL;
    const char *after_name =
        g_file_get_contents(status_file, &status, NULL, NULL) ? strrchr(status, ')') : NULL;
    return after_name && g_str_has_prefix(after_name, ") S") &&
           g_file_get_contents(children_file, &children, NULL, NULL) && !*children;
}

static Enforcement enforcement(void)
{
    static const char *const means[] = {NULL, "cgroup v1", "cgroup v2"};
    const char *processes = means[cgroups_version(CONTROL_PROCESSES)];
    return (Enforcement){means[cgroups_version(CONTROL_CPUS)],
                         means[cgroups_version(CONTROL_MEMORY)], processes ? processes : "rlimit"};
}

static guint64 count_memory_kills(Machine *machine)
{
    return cgroup_memory_kills(&((Native *)machine)->cgroup);
}

const Provider native_provider = {
    .name = "native",
    .create = create,
    .kill = kill_init,
    .destroy = destroy,
    .copy_files = layout_copy,
    .take_layer = layout_take,
    .list_changes = list_changes,
    .adopt_layer = owner_adopt,
    .is_on_this_machine = true,
    .prepare = cgroups_prepare,
    .is_still = is_still,
    .enforcement = enforcement,
    .count_memory_kills = count_memory_kills,
};
