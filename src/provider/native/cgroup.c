#include "provider/native/cgroup.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/files.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define PREFIX "paddock-"
#define ENGINE_LEAF "engine"
#define PERIOD_US 100000
/* The guest and its helpers must be able to fork when commands have reached their own limit. */
#define GUEST_PROCESSES 32

static const char *const controllers[CONTROLS] = {"cpu", "memory", "pids"};

/* Written before there is a second thread, and constant from then on. */
static struct {
    char *folder;
    int version;
} parents[CONTROLS];

static char *read_in(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static bool write_in(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static bool has_word(const char *list, const char *word)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", \n", -1);
    return g_strv_contains((const char *const *)words, word);
}

/* Our own cgroup in the hierarchy of that version 1 controller or, for NULL, of version 2. */
static char *own_folder(char **memberships, char **mounts, const char *controller)
{
    g_autofree char *own = NULL;
    for (char **line = memberships; *line && !own; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 &&
            (controller ? has_word(fields[1], controller) : !*fields[1]))
            own = g_strdup(fields[2]);
    }
    for (char **line = mounts; own && *line; line++) {
        const char *kind = strstr(*line, controller ? " - cgroup " : " - cgroup2 ");
        g_auto(GStrv) fields = kind ? g_strsplit(*line, " ", 6) : NULL;
        /* The fourth field is the part of the hierarchy that is mounted, and the fifth where. */
        if (kind && (!controller || has_word(strrchr(kind, ' '), controller)) &&
            path_is_within(own, fields[3]) && !strstr(own, "/.."))
            return g_build_filename(fields[4], own + strlen(fields[3]), NULL);
    }
    return NULL;
}

bool cgroup_members_are_ours(char **members, const char *client)
{
    for (char **member = members; *member; member++) {
        g_autofree char *link = g_build_filename("/proc", *member, "exe", NULL);
        g_autofree char *program = g_file_read_link(link, NULL);
        if (strtol(*member, NULL, 10) != getpid() && g_strcmp0(program, client) != 0)
            return false;
    }
    return *members != NULL;
}

/* In the systemd unit, the engine shares its cgroup with the `paddock serve` that started it. */
static void vacate(const char *folder)
{
    g_autofree char *text = read_in(folder, "cgroup.procs"), *programs = program_folder();
    g_auto(GStrv) members = g_strsplit(g_strchomp(text), "\n", -1);
    g_autofree char *client = g_build_filename(programs, "paddock", NULL);
    g_autofree char *leaf = g_build_filename(folder, ENGINE_LEAF, NULL);
    if (cgroup_members_are_ours(members, client) && (mkdir(leaf, 0755) == 0 || errno == EEXIST))
        for (char **member = members; *member; member++)
            write_in(leaf, "cgroup.procs", *member);
}

/* A cgroup that hands controllers down may hold no process itself. */
static bool hand_down(const char *folder, const char *controller)
{
    vacate(folder);
    /* With others in it, enabling cpu or pids would succeed, and make it a threaded domain. */
    g_autofree char *others = read_in(folder, "cgroup.procs");
    g_autofree char *type = read_in(folder, "cgroup.type"); /* The root has none. */
    g_autofree char *change = g_strconcat("+", controller, NULL);
    return (!*others || !*type) && write_in(folder, "cgroup.subtree_control", change);
}

/* What an engine that was killed has left. One that holds a process cannot be removed. */
static void sweep(const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        pid_t owner =
            g_str_has_prefix(name, PREFIX) ? (pid_t)strtol(name + strlen(PREFIX), NULL, 10) : 0;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (owner > 0 && (owner == getpid() || (kill(owner, 0) < 0 && errno == ESRCH)))
            rmdir(path);
    }
}

void cgroups_prepare(void)
{
    g_autofree char *membership_text = read_in("/proc/self", "cgroup");
    g_autofree char *mount_text = read_in("/proc/self", "mountinfo");
    g_auto(GStrv) memberships = g_strsplit(membership_text, "\n", -1);
    g_auto(GStrv) mounts = g_strsplit(mount_text, "\n", -1);
    for (Control control = 0; control < CONTROLS; control++) {
        const char *controller = controllers[control];
        g_autofree char *folder = own_folder(memberships, mounts, controller);
        int version = folder ? 1 : 2;
        folder = folder ? folder : own_folder(memberships, mounts, NULL);
        g_autofree char *offered = folder ? read_in(folder, "cgroup.controllers") : NULL;
        if (!folder || access(folder, W_OK) < 0 ||
            (version == 2 && (!has_word(offered, controller) || !hand_down(folder, controller))))
            continue;
        sweep(folder);
        parents[control].folder = g_steal_pointer(&folder);
        parents[control].version = version;
    }
}

int cgroups_version(Control control)
{
    return parents[control].version;
}

static bool set_number(const char *folder, const char *name, guint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, number);
    return write_in(folder, name, text);
}

static bool set_limit(const char *folder, Control control, const Limits *limits)
{
    bool is_unified = parents[control].version == 2;
    guint64 quota = (guint64)(limits->cpus * PERIOD_US);
    switch (control) {
    case CONTROL_CPUS:
        /* Version 1 refuses a quota above its parent's, which then binds instead. */
        return set_number(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", quota) ||
               (!is_unified && errno == EINVAL);
    case CONTROL_MEMORY:
        /* Swap would only put off the kill, at everybody's cost. Not every kernel counts it. */
        return set_number(folder, is_unified ? "memory.max" : "memory.limit_in_bytes",
                          limits->memory) &&
               (is_unified ? set_number(folder, "memory.swap.max", 0) || errno == ENOENT
                           : set_number(folder, "memory.memsw.limit_in_bytes", limits->memory) ||
                                 set_number(folder, "memory.swappiness", 0));
    default:
        return set_number(folder, "pids.max", limits->processes + GUEST_PROCESSES);
    }
}

/* A sandbox that may nest can mount its own cgroup, whose files are its uid's. The kernel refuses
 * it those only while that is the top of its cgroup namespace, so there must be none below. */
static bool forbid_children(const char *folder, Control control)
{
    return parents[control].version == 1 || set_number(folder, "cgroup.max.descendants", 0);
}

bool cgroup_create(Cgroup *cgroup, const Limits *limits, GError **error)
{
    static int count;
    g_autofree char *name = g_strdup_printf(PREFIX "%d-%d", getpid(), g_atomic_int_add(&count, 1));
    for (Control control = 0; control < CONTROLS; control++) {
        if (!parents[control].folder)
            continue;
        char *folder = cgroup->folders[control] =
            g_build_filename(parents[control].folder, name, NULL);
        if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || !set_limit(folder, control, limits) ||
            !forbid_children(folder, control))
            return fail(error, ERROR_FAILED,
                        "cannot start a sandbox: cannot set its %s limit in %s: %s",
                        controllers[control], folder, g_strerror(errno));
    }
    return true;
}

static bool has_own_folder(const Cgroup *cgroup, Control control)
{
    for (Control earlier = 0; earlier < control; earlier++)
        if (g_strcmp0(cgroup->folders[earlier], cgroup->folders[control]) == 0)
            return false;
    return cgroup->folders[control] != NULL;
}

char **cgroup_entrances(const Cgroup *cgroup)
{
    char **files = g_new0(char *, CONTROLS + 1), **next = files;
    for (Control control = 0; control < CONTROLS; control++)
        if (has_own_folder(cgroup, control))
            *next++ =
                g_build_filename(cgroup->folders[control],
                                 parents[control].version == 2 ? "cgroup.procs" : "tasks", NULL);
    return files;
}

char *cgroup_place_inside(const Cgroup *cgroup, Control control)
{
    g_assert(control < CONTROLS);
    if (!has_own_folder(cgroup, control) ||
        (parents[control].version == 1 && control == CONTROL_PROCESSES))
        return NULL;
    return g_build_filename("/sys/fs/cgroup",
                            parents[control].version == 2 ? NULL : controllers[control], NULL);
}

guint64 cgroup_memory_kills(const Cgroup *cgroup)
{
    g_autofree char *events =
        read_in(cgroup->folders[CONTROL_MEMORY],
                parents[CONTROL_MEMORY].version == 2 ? "memory.events" : "memory.oom_control");
    const char *line = strstr(events, "\noom_kill ");
    return line ? g_ascii_strtoull(line + strlen("\noom_kill "), NULL, 10) : 0;
}

void cgroup_remove(Cgroup *cgroup)
{
    for (Control control = 0; control < CONTROLS; control++) {
        if (cgroup->folders[control])
            rmdir(cgroup->folders[control]);
        g_clear_pointer(&cgroup->folders[control], g_free);
    }
}
