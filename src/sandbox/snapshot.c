#include "sandbox/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/string_sets.h"
#include "sandbox/transfer.h"

/* What a folder counts for beside its name, which may also be made on the host's disk. */
#define FOLDER_BYTES 256

Snapshot *snapshot_empty(void)
{
    return string_map_new();
}

/* A keep holds the name of every folder above a path, and one path can have two thousand. In the
 * order of a walk, those that it shares with the path before are all that have been counted. */
static size_t weigh_new_folders(const char *path, const char *previous)
{
    size_t bytes = 0, shared = 0;
    while (path[shared] && path[shared] == previous[shared])
        shared++;
    for (const char *slash = path + shared; (slash = strchr(slash, '/')); slash++)
        bytes += FOLDER_BYTES + (size_t)(slash - path);
    return bytes;
}

static Snapshot *read_listing(Archive *listing, bool is_walk, GError **error)
{
    g_autoptr(Snapshot) snapshot = snapshot_empty();
    size_t bytes = 0;
    char previous[PATH_MAX] = "";
    for (Entry entry; archive_get(listing, &entry);) {
        if (entry.kind == ENTRY_END)
            return g_steal_pointer(&snapshot);
        bytes += sizeof entry + strlen(entry.path) +
                 (is_walk ? weigh_new_folders(entry.path, previous) : 0);
        g_strlcpy(previous, entry.path, sizeof previous);
        if (bytes > SNAPSHOT_BYTES_MAX) {
            errno = EFBIG;
            break;
        }
        char *path = g_strdup(entry.path);
        entry.path = path;
        g_hash_table_replace(snapshot, path, g_memdup2(&entry, sizeof entry));
    }
    if (errno == EFBIG)
        fail(error, ERROR_FAILED,
             "the sandbox holds too many files to look through (the limit is "
             "about two million). Remove some with `paddock exec`");
    else
        transfer_fail(listing, "list", error);
    return NULL;
}

Snapshot *snapshot_take_folder(Sandbox *sandbox, const char *folder, const Wait *wait,
                               GError **error)
{
    auto_archive Archive listing = {.fd = -1};
    if (!transfer_open(sandbox, GUEST_LIST, folder, NULL, wait, &listing, error))
        return NULL;
    return read_listing(&listing, true, error);
}

Snapshot *snapshot_take(Sandbox *sandbox, const Wait *wait, GError **error)
{
    Machine *machine = sandbox_machine(sandbox);
    if (!machine->is_layered)
        return snapshot_take_folder(sandbox, machine->project_inside, wait, error);
    auto_archive Archive listing = {.fd = -1};
    archive_finish(&listing, machine->provider->list_changes(machine, &listing));
    listing.in = listing.out;
    listing.out = (Buffer){0};
    return read_listing(&listing, true, error);
}

/* In no order, since it is only ever read back into a table. */
bool snapshot_save(Snapshot *snapshot, const char *file, GError **error)
{
    auto_archive Archive listing = {.wait = wait_forever};
    listing.fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = listing.fd >= 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, snapshot);
    for (void *entry; written && g_hash_table_iter_next(&each, NULL, &entry);)
        written = archive_put(&listing, entry);
    return archive_finish(&listing, written) || fail_errno(error, "cannot write %s", file);
}

bool snapshot_replace(Snapshot *snapshot, const char *file, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofree char *next = g_build_filename(folder, "snapshot.new", NULL);
    return snapshot_save(snapshot, next, error) &&
           (rename(next, file) == 0 || fail_errno(error, "cannot write %s", file));
}

Snapshot *snapshot_load(const char *file, GError **error)
{
    auto_archive Archive listing = {.fd = open(file, O_RDONLY | O_CLOEXEC), .wait = wait_forever};
    if (listing.fd >= 0)
        return read_listing(&listing, false, error);
    fail_errno(error, "cannot read %s", file);
    return NULL;
}

static bool is_same(const Entry *a, const Entry *b)
{
    return a && b && a->kind == b->kind && a->mode == b->mode && a->size == b->size &&
           a->inode == b->inode && a->modified_ns == b->modified_ns &&
           a->changed_ns == b->changed_ns;
}

static void add_differing(GHashTable *changes, Snapshot *from, Snapshot *other)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, from);
    for (void *path, *entry; g_hash_table_iter_next(&each, &path, &entry);)
        if (!is_same(entry, g_hash_table_lookup(other, path)))
            g_hash_table_add(changes, g_strdup(path));
}

GHashTable *snapshot_changes(Snapshot *before, Snapshot *after)
{
    GHashTable *changes = string_set_new();
    add_differing(changes, before, after);
    add_differing(changes, after, before);
    return changes;
}

void snapshot_carry_over(Snapshot *snapshot, Snapshot *before, Snapshot *after)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, snapshot);
    for (void *path, *entry; g_hash_table_iter_next(&each, &path, &entry);) {
        const Entry *copy = g_hash_table_lookup(after, path);
        if (copy && is_same(entry, g_hash_table_lookup(before, path))) {
            *(Entry *)entry = *copy;
            ((Entry *)entry)->path = path;
        }
    }
}
