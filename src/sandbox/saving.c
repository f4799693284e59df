#include "sandbox/saving.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/files.h"
#include "provider/remote/folder.h"
#include "sandbox/transfer.h"
#include "wire/jail_protocol.h"
#include "wire/scope.h"

#define LISTING "listing"
/* What each name counts for, so that empty files are bounded too. */
#define ENTRY_BYTES 512

typedef struct {
    const char *name, *inside;
} Part;

#define PARTS_OF(sandbox)                                                                          \
    {                                                                                              \
        {LAYER_PROJECT, sandbox_machine(sandbox)->project_inside}, {LAYER_HOME, SANDBOX_HOME},     \
            {LAYER_VAR_TMP, "/var/tmp"},                                                           \
    }

static bool charge(guint64 *left, guint64 bytes)
{
    if (bytes > *left)
        return refuse(EFBIG);
    *left -= bytes;
    return true;
}

static bool copy_content(Archive *from, Archive *to, guint64 *left)
{
    for (Reader chunk;;) {
        if (!archive_get_chunk(from, &chunk) || !charge(left, chunk.left) ||
            !archive_put_chunk(to, chunk.at, chunk.left))
            return false;
        if (!chunk.left)
            return true;
    }
}

/* Entry by entry, so that only what can be put back is ever stored. It does not finish `to`. */
static bool copy_entries(Archive *from, Archive *to, guint64 *left)
{
    for (Entry entry; archive_get(from, &entry);) {
        bool has_content = entry.kind == ENTRY_FILE || entry.kind == ENTRY_LINK;
        if (entry.kind == ENTRY_END)
            return true;
        if (!has_content && entry.kind != ENTRY_FOLDER)
            return refuse(EPROTO);
        if (!charge(left, ENTRY_BYTES + strlen(entry.path)) || !archive_put(to, &entry) ||
            (has_content && !copy_content(from, to, left)))
            return false;
    }
    return false;
}

static bool save_part(Sandbox *sandbox, const Part *part, const char *folder, guint64 *left,
                      const Wait *wait, GError **error)
{
    g_autofree char *path = g_build_filename(folder, part->name, NULL);
    auto_archive Archive file = {open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                 wait_forever};
    auto_archive Archive stream = {.fd = -1};
    if (file.fd < 0)
        return fail_errno(error, "cannot write %s", path);
    if (!transfer_open(sandbox, GUEST_PACK, part->inside, NULL, wait, &stream, error))
        return false;
    return (copy_entries(&stream, &file, left) && archive_finish(&file, true)) ||
           (errno == EFBIG ? fail(error, ERROR_TOO_LARGE, "its files are far over its disk limit")
                           : transfer_fail(&stream, "save", error));
}

bool sandbox_save(Sandbox *sandbox, const char *folder, guint64 most, const Wait *wait,
                  GError **error)
{
    const Part parts[] = PARTS_OF(sandbox);
    g_autoptr(Scratch) scratch = folder_make(folder, error) ? scratch_new(folder, error) : NULL;
    g_autoptr(Snapshot) listing = scratch ? snapshot_take(sandbox, wait, error) : NULL;
    g_autofree char *file = listing ? g_build_filename(scratch->path, LISTING, NULL) : NULL;
    if (!listing || !snapshot_save(listing, file, error))
        return false;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (!save_part(sandbox, &parts[i], scratch->path, &most, wait, error))
            return false;
    g_autofree char *saved = g_build_filename(folder, SAVED_FILES, NULL);
    return folder_drop_copy(folder, error) &&
           (rename(scratch->path, saved) == 0 || fail_errno(error, "cannot make %s", saved));
}

static bool restore_part(Sandbox *sandbox, const Part *part, const char *folder, const Wait *wait,
                         GError **error)
{
    g_autofree char *path = g_build_filename(folder, SAVED_FILES, part->name, NULL);
    auto_archive Archive file = {open(path, O_RDONLY | O_CLOEXEC), wait_forever};
    auto_archive Archive stream = {.fd = -1};
    if (file.fd < 0)
        return fail_errno(error, "cannot read %s", path);
    return transfer_open(sandbox, GUEST_PUT, part->inside, NULL, wait, &stream, error) &&
           transfer_confirm(&stream, copy_entries(&file, &stream, &(guint64){G_MAXUINT64}), error);
}

Snapshot *sandbox_restore(Sandbox *sandbox, const char *folder, const Wait *wait, GError **error)
{
    const Part parts[] = PARTS_OF(sandbox);
    for (size_t i = 0; i < COUNT(parts); i++)
        if (!restore_part(sandbox, &parts[i], folder, wait, error))
            return NULL;
    g_autofree char *file = g_build_filename(folder, SAVED_FILES, LISTING, NULL);
    return snapshot_load(file, error);
}
