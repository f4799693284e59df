#include "provider/native/native.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/xattr.h>

#include "base/child.h"
#include "base/files.h"
#include "base/string_sets.h"
#include "provider/native/diagnose.h"
#include "provider/native/tools.h"
#include "wire/pack.h"
#include "wire/scope.h"

#define START_TIMEOUT_MS 20000
#define REPLY_MAX 2048

typedef struct {
    Machine machine;
    char *folder;
    /* The sandbox's init. It is our child and only destroy() reaps it, so the pid stays its own. */
    pid_t pid;
} Native;

typedef struct {
    uid_t uid;
    gid_t gid;
} Owner;

/* Root is never mapped to itself: even without capabilities it would own the host's files. */
static Owner sandbox_owner(const Settings *settings)
{
    if (geteuid() == 0)
        return (Owner){settings->uid_for_root, settings->uid_for_root};
    return (Owner){geteuid(), getegid()};
}

static bool give(int parent, const char *name, const Owner *owner)
{
    return geteuid() != 0 ||
           fchownat(parent, name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool fail_to_give(const char *path, GError **error)
{
    if (errno == EINVAL || errno == EPERM)
        return diagnose(STAGE_IDS, errno, "change a file's owner", error);
    return fail_errno(error, "cannot prepare %s", path);
}

static Visit visit_to_give(void *owner, const TreeNode *node)
{
    return give(node->parent, node->name, owner) ? VISIT_CONTINUE : VISIT_FAIL;
}

static bool adopt_layer(const char *layer, const Settings *settings, GError **error)
{
    Owner owner = sandbox_owner(settings);
    return geteuid() != 0 || tree_walk(AT_FDCWD, layer, "layer", visit_to_give, &owner) ||
           fail_to_give(layer, error);
}

static bool make_own(int parent, const char *name, const Owner *owner)
{
    return mkdirat(parent, name, 0755) == 0 ? give(parent, name, owner) : errno == EEXIST;
}

/* The overlay's work folder doubles as the record that these files are a top layer. */
static bool prepare_folder(int folder, bool is_layered, const Owner *owner)
{
    for (const char *const *name = STRV(JAIL_FILES, JAIL_FILES "/" LAYER_PROJECT,
                                        JAIL_FILES "/" LAYER_HOME, JAIL_FILES "/" LAYER_VAR_TMP);
         *name; name++)
        if (!make_own(folder, *name, owner))
            return false;
    if (!is_layered)
        return tree_remove(folder, JAIL_OVERLAY_WORK);
    /* A volatile overlay leaves a mark there that forbids mounting it again. */
    return make_own(folder, JAIL_OVERLAY_WORK, owner) &&
           tree_remove(folder, JAIL_OVERLAY_WORK "/work");
}

static void add_bind(Buffer *out, const char *source, const char *target)
{
    put_u32(out, MOUNT_BIND);
    put_string(out, source);
    put_string(out, target);
}

static void describe(Buffer *out, const MachineSpec *spec, bool is_layered, const Tools *tools,
                     const char *guest)
{
    Owner owner = sandbox_owner(spec->settings);
    put_u32(out, owner.uid);
    put_u32(out, owner.gid);
    put_string(out, spec->folder);
    put_string(out, is_layered ? spec->layer : "");
    put_bytes(out, tools->steps.data, tools->steps.size);
    add_bind(out, guest, SANDBOX_GUEST);
    if (spec->history)
        add_bind(out, spec->history, SANDBOX_HISTORY);
}

/* All that is read here was written before the first workload ran, and can be believed. */
static bool await_guest(Native *native, const Wait *wait, JailStage *ret_failed, GError **error)
{
    for (;;) {
        auto_frame Frame reply = {0};
        if (!frame_receive(native->machine.stream, REPLY_MAX, wait, &reply))
            return fail_errno(error, "cannot start a sandbox: paddock-guest did not answer");
        Reader in = reader_of(&reply.payload);
        uint32_t first = 0, code;
        const char *what;
        take_u32(&in, &first);
        if (reply.type == JAIL_STARTED) {
            native->pid = (pid_t)first;
        } else if (reply.type == JAIL_FAILED && first < STAGE_COUNT && take_u32(&in, &code) &&
                   take_string(&in, &what)) {
            *ret_failed = first;
            return diagnose(first, (int)code, what, error);
        } else {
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

static bool start(Native *native, const MachineSpec *spec, const Tools *tools,
                  JailStage *ret_failed, GError **error)
{
    Machine *machine = &native->machine;
    g_autofree char *programs = program_folder();
    g_autofree char *guest = g_build_filename(programs, "paddock-guest", NULL);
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

    /* Not cancellable: the jail must get as far as telling us which child we have. */
    Wait patience = wait_for(START_TIMEOUT_MS, -1);
    auto_frame Frame request = {.type = JAIL_BUILD};
    describe(&request.payload, spec, machine->is_layered, tools, guest);
    bool ready = frame_send(machine->stream, &request, &patience)
                     ? await_guest(native, &patience, ret_failed, error)
                     : fail_errno(error, "cannot start a sandbox");
    if (!ready) {
        kill(jail, SIGKILL);
        stop(native);
    }
    child_reap(jail);
    return ready;
}

static bool prepare_and_start(Native *native, const MachineSpec *spec, int folder,
                              const Tools *tools, JailStage *ret_failed, GError **error)
{
    Owner owner = sandbox_owner(spec->settings);
    if (!prepare_folder(folder, native->machine.is_layered, &owner))
        return fail_to_give(spec->folder, error);
    return start(native, spec, tools, ret_failed, error);
}

static void destroy(Machine *machine)
{
    Native *native = (Native *)machine;
    stop(native);
    g_strfreev(machine->variables);
    g_hash_table_unref(machine->home_files);
    g_free(native->folder);
    g_free(native);
}

static bool exists(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, 0) == 0;
}

/* Without these an overlay mounts all the same, but cannot replace a folder. */
static bool has_user_xattrs(int folder)
{
    return fgetxattr(folder, "user.overlay.opaque", NULL, 0) >= 0 || errno != ENOTSUP;
}

static Machine *create(const MachineSpec *spec, const Wait *wait, GError **error)
{
    auto_close int folder =
        folder_make(spec->folder, error) ? folder_open(spec->folder, error) : -1;
    if (folder < 0)
        return NULL;
    g_autoptr(Tools) tools = tools_get(spec);
    bool is_new = !exists(folder, JAIL_FILES);
    bool may_choose = is_new && g_str_equal(spec->settings->files, "auto");
    bool wants_layers =
        may_choose ? has_user_xattrs(folder) : g_str_equal(spec->settings->files, "layers");

    Native *native = g_new0(Native, 1);
    native->folder = g_strdup(spec->folder);
    native->machine = (Machine){
        .provider = &native_provider,
        .stream = -1,
        .passes_fds = g_str_equal(spec->settings->streams, "pass"),
        .is_layered = spec->layer && (is_new ? wants_layers : exists(folder, JAIL_OVERLAY_WORK)),
        .variables = g_strdupv(tools->variables),
        .home_files = g_hash_table_ref(tools->home_files),
    };

    JailStage failed = STAGE_COUNT;
    bool started = prepare_and_start(native, spec, folder, tools, &failed, error);
    if (!started && failed == STAGE_OVERLAY && may_choose) {
        g_clear_error(error);
        native->machine.is_layered = false;
        started = prepare_and_start(native, spec, folder, tools, &failed, error);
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

const Provider native_provider = {
    .name = "native",
    .create = create,
    .kill = kill_init,
    .destroy = destroy,
    .list_changes = list_changes,
    .adopt_layer = adopt_layer,
};
