#include "engine/sandbox_files.h"

#include "engine/offer.h"
#include "sandbox/transfer.h"
#include "wire/pack.h"
#include "wire/scope.h"

#define CHUNK ((size_t)32 << 10)
#define NANOSECONDS 1000000000

/* Leaves `archive` at the file's content. */
static bool open_file(Sandbox *sandbox, const char *path, const char *action, const Wait *wait,
                      Archive *archive, GError **error)
{
    Entry entry;
    if (!transfer_open(sandbox, GUEST_COPY_OUT, path, NULL, wait, archive, error))
        return false;
    if (!archive_get(archive, &entry))
        return transfer_refuse(archive, action, path, error);
    return entry.kind == ENTRY_FILE || fail(error, ERROR_INVALID, "the path %s is a folder", path);
}

static bool put_file(Archive *archive, const char *name, const char *bytes, size_t size)
{
    bool written = archive_put(archive, &(Entry){ENTRY_FILE, 0644, size, .path = name});
    for (size_t at = 0; written && at < size; at += CHUNK)
        written = archive_put_chunk(archive, bytes + at, MIN(CHUNK, size - at));
    return archive_finish_and_confirm(archive, written && archive_put_chunk(archive, "", 0));
}

/* Or an empty folder would give way to the file. */
static bool check_replaceable(Sandbox *sandbox, const char *path, const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    g_autoptr(GError) cause = NULL;
    return open_file(sandbox, path, "write", wait, &archive, &cause) ||
           error_is(cause, ERROR_NOT_FOUND) || fail_with(error, &cause);
}

/* A copy follows the links on its way, and only a put makes folders. */
bool sandbox_write_file(Sandbox *sandbox, const char *path, const void *bytes, size_t size,
                        const Wait *wait, GError **error)
{
    auto_archive Archive copy = {.fd = -1};
    auto_archive Archive put = {.fd = -1};
    if (!check_replaceable(sandbox, path, wait, error) ||
        !transfer_open(sandbox, GUEST_COPY_IN, path, "", wait, &copy, error))
        return false;
    if (put_file(&copy, COPY_LABEL, bytes, size))
        return true;
    if (!copy.peer_failed || errno != ENOENT)
        return transfer_refuse(&copy, "write", path, error);
    return transfer_open(sandbox, GUEST_PUT, "/", NULL, wait, &put, error) &&
           (put_file(&put, path + 1, bytes, size) || transfer_refuse(&put, "write", path, error));
}

static bool pass_content(Archive *archive, int fd, uint64_t *size)
{
    Entry end;
    for (Reader chunk; archive_get_chunk(archive, &chunk);) {
        if (!chunk.left)
            return archive_get(archive, &end);
        *size += chunk.left;
        if (*size > TRANSFER_BYTES_MAX)
            return refuse(EFBIG);
        if (!io_write(fd, chunk.at, chunk.left, &archive->wait))
            return false;
    }
    return false;
}

json_t *sandbox_send_file(Sandbox *sandbox, const char *path, const Caller *caller, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!open_file(sandbox, path, "read", &caller->wait, &archive, error))
        return NULL;
    auto_close int fd = offer_stream(caller, STREAM_READ, "the file", error);
    if (fd < 0)
        return NULL;
    uint64_t size = 0;
    return pass_content(&archive, fd, &size) || transfer_refuse(&archive, "read", path, error)
               ? json_pack("{sI}", "size", (json_int_t)size)
               : NULL;
}

static json_t *describe_entry(const Entry *entry)
{
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_utc((gint64)(entry->modified_ns / NANOSECONDS));
    g_autofree char *modified = g_date_time_format(time, "%FT%T+00:00");
    const char *type = S_ISREG(entry->mode)   ? "file"
                       : S_ISDIR(entry->mode) ? "folder"
                       : S_ISLNK(entry->mode) ? "link"
                                              : "other";
    json_t *described = json_pack("{so ss sI si ss}", "name", json_text(entry->path), "type", type,
                                  "size", (json_int_t)MIN(entry->size, G_MAXINT64), "mode",
                                  (int)(entry->mode & 07777), "modified_at", modified);
    if (!g_utf8_validate(entry->path, -1, NULL))
        json_object_set_new(described, "name_bytes", json_bytes(entry->path));
    return described;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(json_get_string(*(json_t *const *)a, "name"),
                  json_get_string(*(json_t *const *)b, "name"));
}

static void free_entry(void *entry)
{
    json_decref(entry);
}

json_t *sandbox_list_folder(Sandbox *sandbox, const char *path, const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(sandbox, GUEST_LIST_FOLDER, path, NULL, wait, &archive, error))
        return NULL;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(free_entry);
    Entry entry;
    for (;;) {
        if (!archive_get(&archive, &entry)) {
            transfer_refuse(&archive, "list", path, error);
            return NULL;
        }
        if (entry.kind == ENTRY_END || found->len == FOLDER_ENTRIES_MAX)
            break;
        g_ptr_array_add(found, describe_entry(&entry));
    }
    g_ptr_array_sort(found, compare_names);
    json_t *entries = json_array();
    for (guint i = 0; i < found->len; i++)
        json_array_append(entries, found->pdata[i]);
    return json_pack("{so sb}", "entries", entries, "truncated", entry.kind != ENTRY_END);
}
