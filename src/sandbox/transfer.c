#include "sandbox/transfer.h"

#include "base/files.h"
#include "base/string_sets.h"
#include "wire/scope.h"
#include "wire/unpack.h"

bool transfer_ask(Sandbox *sandbox, Frame *request, const Wait *wait, Archive *ret, GError **error)
{
    if (!sandbox_add_stream(sandbox, request, &ret->fd))
        return fail_errno(error, "cannot reach the sandbox's files");
    ret->wait = wait_within(wait, TRANSFER_TIMEOUT_MS);
    sandbox_send(sandbox, request);
    return true;
}

bool transfer_open(Sandbox *sandbox, GuestMessage type, const char *path, const char *name,
                   const Wait *wait, Archive *ret, GError **error)
{
    auto_frame Frame request = {.type = type};
    put_string(&request.payload, path);
    if (name)
        put_string(&request.payload, name);
    return transfer_ask(sandbox, &request, wait, ret, error);
}

bool transfer_fail(const Archive *archive, const char *action, GError **error)
{
    if (!archive->peer_failed && (errno == EPIPE || errno == ECONNRESET))
        return fail(error, ERROR_FAILED, "cannot %s files: the sandbox ended", action);
    /* The guest chose the path, and must not add lines of its own to the message. */
    char path[PATH_MAX];
    g_strlcpy(path, *archive->path ? archive->path : "the sandbox's files", sizeof path);
    return fail_errno(error, "cannot %s %s", action, g_strdelimit(path, "\n", ' '));
}

bool transfer_refuse(const Archive *archive, const char *action, const char *path, GError **error)
{
    int number = errno;
    if (!archive->peer_failed || number == ENOSPC || number == EDQUOT)
        return transfer_fail(archive, action, error);
    ErrorCode code = number == EEXIST                                         ? ERROR_CONFLICT
                     : number == ENOENT                                       ? ERROR_NOT_FOUND
                     : number == EACCES || number == EPERM || number == EROFS ? ERROR_FORBIDDEN
                                                                              : ERROR_INVALID;
    return fail(error, code, "cannot %s the path %s: %s", action, path, g_strerror(number));
}

bool transfer_confirm(Archive *archive, bool written, GError **error)
{
    return archive_finish_and_confirm(archive, written) || transfer_fail(archive, "write", error);
}

static bool ask(Archive *archive, GHashTable *paths)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (!archive_put_name(archive, ENTRY_NAME, path))
            return false;
    return archive_finish(archive, true);
}

/* The guest may send each name that we asked for, once, and nothing else. */
static bool receive(Archive *archive, GHashTable *paths, int root, GHashTable *fetched,
                    GHashTable *unreadable)
{
    Unpacking unpacking = {.root = root, .bytes_left = TRANSFER_BYTES_MAX};
    g_autoptr(GHashTable) seen = string_set_new();
    for (Entry entry; archive_get(archive, &entry);) {
        if (entry.kind == ENTRY_END)
            return true;
        if (!g_hash_table_contains(paths, entry.path) ||
            !g_hash_table_add(seen, g_strdup(entry.path)) || entry.kind == ENTRY_FOLDER)
            return refuse(EPROTO);
        /* Git must be able to read it here, and records only the owner's execute bit. */
        entry.mode |= 0600;
        if (entry.kind != ENTRY_UNREADABLE && !unpack_entry(archive, &unpacking, &entry))
            return false;
        GHashTable *into = entry.kind == ENTRY_UNREADABLE ? unreadable : fetched;
        if (into)
            g_hash_table_add(into, g_strdup(entry.path));
    }
    return false;
}

GHashTable *transfer_fetch(Sandbox *sandbox, const char *root, GHashTable *paths, const char *into,
                           GHashTable *unreadable, const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    auto_close int folder = folder_make(into, error) ? folder_open(into, error) : -1;
    if (folder < 0 || !transfer_open(sandbox, GUEST_GET, root, NULL, wait, &archive, error))
        return NULL;
    g_autoptr(GHashTable) fetched = string_set_new();
    if (!ask(&archive, paths) || !receive(&archive, paths, folder, fetched, unreadable)) {
        transfer_fail(&archive, "read", error);
        return NULL;
    }
    return g_steal_pointer(&fetched);
}
