#include "provider/native/steps.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "provider/native/view.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define ACCOUNTS_MAX ((size_t)256 << 10)
#define UID G_STRINGIFY(SANDBOX_UID)
#define CPU_FACTS "/sys/devices/system/cpu"

static const struct {
    const char *path, *text;
} generated[] = {
    {"/etc/hostname", "paddock\n"},
    {"/etc/hosts", "127.0.0.1 localhost paddock\n::1 localhost\n"},
    {"/etc/resolv.conf", "nameserver " SANDBOX_RESOLVER_TEXT "\noptions timeout:15 attempts:1\n"},
};

/* A builder must be able to change these, so it keeps the image's own. */
static const struct {
    const char *path;
    const char *on_host, *ours, *plain;
} accounts[] = {
    {"/etc/passwd", "root:x:0:0::/root:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
     SANDBOX_USER ":x:" UID ":" UID "::" SANDBOX_HOME ":/bin/bash\n",
     SANDBOX_PLAIN_USER ":x:" UID ":" UID "::" SANDBOX_PLAIN_HOME ":/bin/bash\n"},
    {"/etc/group", "root:x:0:\nnogroup:x:65534:\n", SANDBOX_USER ":x:" UID ":\n",
     SANDBOX_PLAIN_USER ":x:" UID ":\n"},
    /* Commits made inside never leave, so this identity only keeps `git commit` working. */
    {"/etc/gitconfig", "", "[user]\n\tname = Paddock sandbox\n\temail = sandbox@paddock.invalid\n"},
};

/* An image's root is writable, so there a file must be mounted in order to be read-only. */
static void put_file(Buffer *out, const MachineSpec *spec, const char *path, const char *text)
{
    bool is_direct = !spec->image || path_is_within(path, SANDBOX_OWN);
    g_autofree char *original = g_strconcat(is_direct ? "" : SANDBOX_OWN "/files", path, NULL);
    step_encode(out, MOUNT_TEXT, text, original);
    if (!is_direct)
        step_encode(out, MOUNT_COVER, original, path);
}

/* Whoever made the image is a stranger, so this follows no link. */
static char *read_in_image(const char *image, const char *path)
{
    auto_close int root = open(image, O_PATH | O_DIRECTORY | O_CLOEXEC);
    auto_close int parent = tree_open_parent(root, path + 1, PARENTS_EXIST);
    auto_close int fd =
        openat(parent, path_leaf(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char *text = g_malloc(ACCOUNTS_MAX);
    ssize_t got = read(fd, text, ACCOUNTS_MAX - 1);
    text[MAX(got, 0)] = '\0';
    return text;
}

uint32_t steps_usual_flags(const Settings *settings)
{
    return (g_str_equal(settings->nesting, "allow") ? JAIL_NESTING : 0) |
           (g_str_equal(settings->divert, "off") ? JAIL_NO_DIVERSION : 0);
}

static const char *our_lines(const MachineSpec *spec, size_t file)
{
    return spec->has_plain_user && accounts[file].plain ? accounts[file].plain
                                                        : accounts[file].ours;
}

void steps_encode_files(Buffer *out, const MachineSpec *spec, bool is_in_place)
{
    for (size_t i = 0; i < COUNT(generated); i++)
        put_file(out, spec, generated[i].path, generated[i].text);
    for (size_t i = 0; i < COUNT(accounts) && is_in_place; i++)
        step_encode(out, MOUNT_TEXT_FIRST, our_lines(spec, i), accounts[i].path);
    for (size_t i = 0; i < COUNT(accounts) && !is_in_place && !(spec->image && spec->is_builder);
         i++) {
        g_autofree char *theirs = spec->image ? read_in_image(spec->image, accounts[i].path)
                                              : g_strdup(accounts[i].on_host);
        /* Ours first, since the first line for an id is the one that counts. */
        g_autofree char *text = g_strconcat(our_lines(spec, i), theirs, NULL);
        put_file(out, spec, accounts[i].path, text);
    }
    if (spec->has_plain_user)
        step_encode(out, MOUNT_ALIAS, SANDBOX_HOME, SANDBOX_PLAIN_HOME);
    g_autoptr(GPtrArray) paths = string_set_sorted(spec->files);
    for (guint i = 0; i < paths->len; i++)
        put_file(out, spec, paths->pdata[i], g_hash_table_lookup(spec->files, paths->pdata[i]));
}

void steps_encode_cgroup(Buffer *out, const Cgroup *cgroup)
{
    for (Control control = 0; control < CONTROLS; control++) {
        g_autofree char *place = cgroup_place_inside(cgroup, control);
        if (place)
            step_encode(out, MOUNT_BIND_OPTIONAL, cgroup->folders[control], place);
    }
}

void steps_encode(Buffer *out, const MachineSpec *spec, const Buffer *tools)
{
    g_autofree char *programs = program_folder();
    g_autofree char *guest = g_build_filename(programs, GUEST_PROGRAM, NULL);
    if (tools)
        put_bytes(out, tools->data, tools->size);
    for (const char *const *folder = STRV(SANDBOX_OWN, "/sys"); !tools && *folder; folder++)
        step_encode(out, MOUNT_EMPTY, "", *folder);
    steps_encode_files(out, spec, false);
    /* With its cgroups, this is all of /sys that runtimes size themselves by. */
    step_encode(out, MOUNT_BIND_OPTIONAL, CPU_FACTS, CPU_FACTS);
    step_encode(out, MOUNT_BIND, guest, SANDBOX_GUEST);
    if (spec->history)
        step_encode(out, MOUNT_BIND, spec->history, SANDBOX_HISTORY);

    g_autoptr(GPtrArray) names = string_set_sorted(spec->programs);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *inside = g_build_filename(SANDBOX_PROGRAMS, names->pdata[i], NULL);
        step_encode(out, MOUNT_BIND, g_hash_table_lookup(spec->programs, names->pdata[i]), inside);
    }
    for (guint i = 0; i < spec->shares->len; i++) {
        const Share *share = &g_array_index(spec->shares, Share, i);
        step_encode(out, share->is_writable ? MOUNT_SHARE_WRITABLE : MOUNT_SHARE, share->source,
                    share->target);
    }
}
