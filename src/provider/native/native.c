#include "provider/native/native.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/files.h"
#include "base/string_sets.h"
#include "provider/native/diagnose.h"
#include "provider/native/recipe.h"
#include "provider/native/steps.h"
#include "wire/pack.h"
#include "wire/scope.h"

#define START_TIMEOUT_MS 20000
#define REPLY_MAX 2048

typedef struct {
    Machine machine;
    char *folder;
    Recipe *recipe;
    Cgroup cgroup;
    /* The sandbox's init. It is our child and only destroy() reaps it, so the pid stays its own. */
    pid_t pid;
    JailStage failed;
    Footing footing; /* A spare's. */
} Native;

/* All that is read here was written before the first workload ran, and can be believed. */
static bool await_guest(Native *native, const Wait *wait, GError **error)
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
            native->failed = first;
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

static bool converse(Native *native, GError **error)
{
    int stream = native->machine.stream;
    const Recipe *recipe = native->recipe;
    auto_frame Frame request = {.type = JAIL_BUILD};
    recipe_encode(recipe, native->folder, &native->cgroup, &request.payload);
    Wait patience = wait_for(START_TIMEOUT_MS, -1);
    if (!frame_send(stream, &request, &patience))
        return fail_errno(error, "cannot start a sandbox");
    bool is_prepared = layout_prepare(native->folder, &recipe->layout, &recipe->owner, error);

    /* Not cancellable: the jail must get as far as telling us which child we have. If it has failed
     * already, it has said why. */
    patience = wait_for(START_TIMEOUT_MS, -1);
    if (is_prepared)
        frame_send(stream, &(Frame){.type = JAIL_PREPARED}, &patience);
    else
        shutdown(stream, SHUT_WR);
    return await_guest(native, &patience, is_prepared ? error : NULL) && is_prepared;
}

static bool start(Native *native, GError **error)
{
    Machine *machine = &native->machine;
    g_autofree char *programs = program_folder();
    g_autofree char *guest = g_build_filename(programs, GUEST_PROGRAM, NULL);
    if (!cgroup_create(&native->cgroup, &native->recipe->limits, error))
        return false;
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

    bool ready = converse(native, error);
    if (!ready)
        kill(jail, SIGKILL);
    child_reap(jail);
    /* An init that we were never told of is still in the jail's process group, and ends with it. */
    if (!native->pid)
        child_reap(-jail);
    return ready;
}

static Native *native_new(Recipe *recipe, const char *folder)
{
    const Layout *layout = &recipe->layout;
    Native native = {
        {
            .provider = &native_provider,
            .stream = -1,
            .isolation = ISOLATION_NATIVE,
            .passes_fds = recipe->passes_fds,
            .is_layered = layout->project_is_layer,
            .has_overlay = layout->project_is_layer || layout->root_is_layer,
        },
        g_strdup(folder),
        recipe_ref(recipe),
        .failed = STAGE_COUNT,
        .footing.mounts = -1,
    };
    return g_memdup2(&native, sizeof native);
}

static void destroy(Machine *machine)
{
    Native *native = (Native *)machine;
    kill_init(machine);
    close_fd(&machine->stream);
    if (native->pid > 0)
        child_reap(native->pid);
    cgroup_remove(&native->cgroup);
    footing_clear(&native->footing);
    recipe_unref(native->recipe);
    g_strfreev(machine->variables);
    g_clear_pointer(&machine->home_files, g_hash_table_unref);
    g_free(machine->project_inside);
    g_free(native->folder);
    g_free(native);
}

static Machine *plan_spare(const Machine *model, const char *folder)
{
    Recipe *recipe = ((const Native *)model)->recipe;
    return recipe->may_be_spare ? &native_new(recipe, folder)->machine : NULL;
}

static bool start_spare(Machine *spare)
{
    Native *native = (Native *)spare;
    native->footing = footing_take(native->recipe);
    return folder_make(native->folder, NULL) && start(native, NULL);
}

/* Only if it shows just what a sandbox that was made now would. A guest that nothing has been asked
 * of is silent until it ends. Its mounts do not mind that their folder moves. */
static Native *take_spare(const MachineSpec *spec, const Recipe *recipe)
{
    Native *spare = spec->spare ? (Native *)*spec->spare : NULL;
    if (!spare || !recipe_equal(spare->recipe, recipe) || !footing_holds(&spare->footing, recipe) ||
        poll(&(struct pollfd){spare->machine.stream, POLLIN, 0}, 1, 0) != 0 ||
        rename(spare->folder, spec->folder) < 0)
        return NULL;
    *spec->spare = NULL;
    footing_clear(&spare->footing);
    string_replace(&spare->folder, spec->folder);
    return spare;
}

static Native *make(const MachineSpec *spec, const Tools *tools, Layout layout, const Wait *wait,
                    GError **error)
{
    g_autoptr(Recipe) recipe = recipe_new(spec, tools, layout);
    Native *native = take_spare(spec, recipe);
    if (native)
        return native;
    native = native_new(recipe, spec->folder);
    g_autoptr(GError) cause = NULL;
    if (folder_make(spec->folder, &cause) && layout_copy_root(spec, &layout, wait, &cause) &&
        start(native, &cause))
        return native;
    bool gives_way = native->failed == STAGE_OVERLAY && layout.may_give_way;
    destroy(&native->machine);
    if (!gives_way)
        fail_with(error, &cause);
    return gives_way ? make(spec, tools, (Layout){0}, wait, error) : NULL;
}

/* In a folder that is root's, capabilities could mark a program as privileged for the host. */
static bool check_shares(const MachineSpec *spec, GError **error)
{
    return !owner_writes_as_root(spec) || !g_str_equal(spec->settings->nesting, "allow") ||
           fail(error, ERROR_FORBIDDEN,
                "root cannot have a writable --mount together with `nesting = allow`. Run "
                "Paddock as an ordinary user");
}

static Machine *create(const MachineSpec *spec, const Wait *wait, GError **error)
{
    /* Not the folder itself: a spare that moves onto it would first have to delete it. */
    g_autofree char *parent = g_path_get_dirname(spec->folder);
    if (!check_shares(spec, error) || !folder_make(parent, error))
        return NULL;
    g_autoptr(Tools) tools = spec->image ? NULL : tools_get(spec);
    Native *native = make(spec, tools, layout_choose(spec), wait, error);
    if (!native)
        return NULL;
    Machine *machine = &native->machine;
    machine->project_inside = g_strdup(spec->project_inside);
    machine->variables = tools ? g_strdupv(tools->variables) : NULL;
    machine->home_files = tools ? g_hash_table_ref(tools->home_files) : string_map_new();
    return machine;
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
    .plan_spare = plan_spare,
    .start_spare = start_spare,
};
