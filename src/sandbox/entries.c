#include "sandbox/entries.h"

#include "sandbox/transfer.h"
#include "wire/scope.h"

#define CHUNK (32 << 10)
#define NANOSECONDS 1000000000

static const char *const change_names[CHANGES] = {
    [CHANGE_CREATED] = "created", [CHANGE_WRITTEN] = "written",       [CHANGE_REMOVED] = "removed",
    [CHANGE_RENAMED] = "renamed", [CHANGE_ATTRIBUTES] = "attributes",
};

/* Its strings last until the archive is read again. */
typedef struct {
    Entry entry;
    uint32_t change, uid, gid, target_mode;
    const char *target;
} Description;

static bool take_description(Archive *archive, Description *ret)
{
    Reader in;
    if (!archive_get(archive, &ret->entry))
        return false;
    if (ret->entry.kind == ENTRY_END)
        return true;
    return archive_get_chunk(archive, &in) && take_u32(&in, &ret->change) &&
           take_u32(&in, &ret->uid) && take_u32(&in, &ret->gid) &&
           take_u32(&in, &ret->target_mode) && take_string(&in, &ret->target) &&
           ((ret->change < CHANGES && strlen(ret->target) < PATH_MAX) || refuse(EPROTO));
}

static bool take_first(Archive *archive, Description *ret)
{
    return take_description(archive, ret) && (ret->entry.kind != ENTRY_END || refuse(EPROTO));
}

static const char *type_of(uint32_t mode)
{
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "link" : "other";
}

static json_t *as_json(const Description *description, const char *path)
{
    const Entry *entry = &description->entry;
    g_autoptr(GDateTime) second =
        g_date_time_new_from_unix_utc((gint64)(entry->modified_ns / NANOSECONDS));
    g_autofree char *time = g_date_time_format(second, "%FT%T");
    json_t *described = json_pack(
        "{so ss sI si sI sI so}", "path", json_text(path), "type", type_of(entry->mode), "size",
        (json_int_t)MIN(entry->size, G_MAXINT64), "mode", (int)(entry->mode & 07777), "uid",
        (json_int_t)description->uid, "gid", (json_int_t)description->gid, "modified_at",
        json_sprintf("%s.%06u+00:00", time, (unsigned)(entry->modified_ns % NANOSECONDS / 1000)));
    if (!g_utf8_validate(path, -1, NULL))
        json_object_set_new(described, "path_bytes", json_bytes(path));
    if (S_ISLNK(entry->mode))
        json_object_update_new(
            described,
            json_pack("{so ss?}", "target", json_text(description->target), "target_type",
                      description->target_mode ? type_of(description->target_mode) : NULL));
    return described;
}

static json_t *as_json_below(const Description *description, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, description->entry.path, NULL);
    return as_json(description, path);
}

static bool ask(Sandbox *sandbox, GuestMessage type, const char *path, uint32_t number,
                const Wait *wait, Archive *ret, GError **error)
{
    auto_frame Frame request = {.type = type};
    put_string(&request.payload, path);
    put_u32(&request.payload, number);
    return transfer_ask(sandbox, &request, wait, ret, error);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(json_get_string(*(json_t *const *)a, "path"),
                  json_get_string(*(json_t *const *)b, "path"));
}

static void free_entry(void *entry)
{
    json_decref(entry);
}

static bool take_listing(Archive *archive, const char *folder, json_t *result)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(free_entry);
    Description each;
    for (size_t names = 0;;
         names += strlen(folder) + strlen(each.entry.path) + strlen(each.target)) {
        if (!take_description(archive, &each))
            return false;
        if (each.entry.kind == ENTRY_END || found->len == ENTRIES_MAX || names > ENTRY_NAMES_MAX)
            break;
        g_ptr_array_add(found, as_json_below(&each, folder));
    }
    g_ptr_array_sort(found, compare_paths);
    json_t *entries = json_array();
    for (guint i = 0; i < found->len; i++)
        json_array_append(entries, found->pdata[i]);
    json_object_update_new(result, json_pack("{so sb}", "entries", entries, "truncated",
                                             each.entry.kind != ENTRY_END));
    return true;
}

json_t *entry_describe(Sandbox *sandbox, const char *path, guint32 depth, const Wait *wait,
                       GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!ask(sandbox, GUEST_DESCRIBE, path, depth, wait, &archive, error))
        return NULL;
    Description top;
    g_autoptr(json_t) result =
        take_first(&archive, &top) ? json_pack("{so}", "entry", as_json(&top, path)) : NULL;
    if (result && take_listing(&archive, path, result))
        return g_steal_pointer(&result);
    if (archive.peer_failed && errno == ENOTDIR)
        fail(error, ERROR_INVALID, "a listing to any depth needs a folder, and %s is none", path);
    else
        transfer_refuse(&archive, depth ? "list" : "find", path, error);
    return NULL;
}

static bool put_content(Archive *archive, int from, guint64 *size)
{
    for (char chunk[CHUNK];;) {
        ssize_t got = io_read(from, chunk, sizeof chunk, &archive->wait);
        if (got < 0)
            return false;
        /* The stream of a caller who has gone ends too. */
        if (!got && flag_is_raised(archive->wait.cancel_fd))
            return refuse(ECANCELED);
        *size += (size_t)got;
        if (*size > TRANSFER_BYTES_MAX)
            return refuse(EFBIG);
        if (!archive_put_chunk(archive, chunk, (size_t)got))
            return false;
        if (!got)
            return true;
    }
}

bool entry_write(Sandbox *sandbox, const char *path, int from, const Wait *wait, guint64 *ret_size,
                 GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    *ret_size = 0;
    if (!transfer_open(sandbox, GUEST_WRITE, path, NULL, wait, &archive, error))
        return false;
    bool is_sent = put_content(&archive, from, ret_size);
    if (*ret_size > TRANSFER_BYTES_MAX)
        return fail(error, ERROR_TOO_LARGE, "a file can have %d GiB",
                    (int)(TRANSFER_BYTES_MAX >> 30));
    /* A guest that has stopped reading has said why. */
    return ((is_sent || errno == EPIPE || errno == ECONNRESET) &&
            archive_finish_and_confirm(&archive, is_sent)) ||
           transfer_refuse(&archive, "write", path, error);
}

static bool take_verdict(Archive *archive)
{
    Entry verdict;
    return archive_get(archive, &verdict) && (verdict.kind == ENTRY_END || refuse(EPROTO));
}

static bool demand(Sandbox *sandbox, GuestMessage type, const char *action, const char *path,
                   const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    return transfer_open(sandbox, type, path, NULL, wait, &archive, error) &&
           (take_verdict(&archive) || transfer_refuse(&archive, action, path, error));
}

bool entry_make_folder(Sandbox *sandbox, const char *path, const Wait *wait, GError **error)
{
    return demand(sandbox, GUEST_MAKE_FOLDER, "make a folder at", path, wait, error);
}

bool entry_move(Sandbox *sandbox, const char *path, const char *to, const Wait *wait,
                GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(sandbox, GUEST_MOVE, path, to, wait, &archive, error))
        return false;
    if (take_verdict(&archive))
        return true;
    if (!*archive.path)
        return transfer_refuse(&archive, "move", path, error);
    transfer_refuse(&archive, "write", to, error);
    return fail_prefix(error, "\"to\" is refused");
}

bool entry_remove(Sandbox *sandbox, const char *path, const Wait *wait, GError **error)
{
    return demand(sandbox, GUEST_REMOVE, "remove", path, wait, error);
}

static bool refuse_watch(const Archive *archive, const char *path, GError **error)
{
    if (archive->peer_failed && (errno == EMFILE || errno == ENOBUFS))
        return fail(error, ERROR_TOO_MANY, "cannot watch the path %s: %s", path,
                    errno == EMFILE ? "too many folders are being watched"
                                    : "it changed faster than the changes were taken");
    return transfer_refuse(archive, "watch", path, error);
}

bool entry_watch(Sandbox *sandbox, const char *path, bool is_recursive, const Wait *wait,
                 Archive *ret, GError **error)
{
    return ask(sandbox, GUEST_WATCH, path, is_recursive, wait, ret, error) &&
           (take_first(ret, &(Description){0}) || refuse_watch(ret, path, error));
}

json_t *entry_next_change(Archive *archive, const char *path, GError **error)
{
    Description next;
    bool is_change = take_first(archive, &next) && (next.change != CHANGE_NONE || refuse(EPROTO));
    if (!is_change) {
        refuse_watch(archive, path, error);
        return NULL;
    }
    return json_pack("{so ss so*}", "name", json_text(next.entry.path), "change",
                     change_names[next.change], "entry",
                     next.entry.mode ? as_json_below(&next, path) : NULL);
}
