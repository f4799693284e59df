#include "provider/remote/folder.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "wire/jail_protocol.h"
#include "wire/scope.h"
#include "wire/unpack.h"

/* A link, because its text cannot be torn. */
#define MACHINE_NOTE "machine"

char *folder_machine(const char *folder)
{
    g_autofree char *note = g_build_filename(folder, MACHINE_NOTE, NULL);
    return g_file_read_link(note, NULL);
}

bool folder_name_machine(const char *folder, const char *name, GError **error)
{
    g_autofree char *note = g_build_filename(folder, MACHINE_NOTE, NULL);
    return symlink(name, note) == 0 || errno == EEXIST ||
           fail_errno(error, "cannot write %s", note);
}

void folder_forget_machine(const char *folder)
{
    g_autofree char *note = g_build_filename(folder, MACHINE_NOTE, NULL);
    unlink(note);
}

bool folder_has_copy(const char *folder)
{
    g_autofree char *saved = g_build_filename(folder, SAVED_FILES, NULL);
    return access(saved, F_OK) == 0;
}

/* All at once, since a part of it must not pass for the whole. */
bool folder_drop_copy(const char *folder, GError **error)
{
    g_autofree char *saved = g_build_filename(folder, SAVED_FILES, NULL);
    g_autofree char *stale = g_strconcat(saved, ".old", NULL);
    return folder_remove(stale, error) &&
           (rename(saved, stale) == 0 || errno == ENOENT ||
            fail_errno(error, "cannot remove %s", saved)) &&
           folder_remove(stale, error);
}

bool folder_needs_machine(const char *folder)
{
    g_autofree char *name = folder_machine(folder);
    return name && folder_is_sealed(folder) && !folder_has_copy(folder);
}

bool folder_copy_saved(const char *from, const char *to, const Wait *wait, GError **error)
{
    g_autofree char *saved = g_build_filename(from, SAVED_FILES, NULL);
    return folder_make(to, error) &&
           (!folder_has_copy(from) || folder_copy(saved, to, wait, error));
}

/* Their size was bounded when they were saved. */
bool folder_take_layer(const char *folder, const char *layer, GError **error)
{
    for (const char *const *part = STRV(LAYER_PROJECT, LAYER_HOME, LAYER_VAR_TMP); *part; part++) {
        g_autofree char *file = g_build_filename(folder, SAVED_FILES, *part, NULL);
        g_autofree char *into = g_build_filename(layer, *part, NULL);
        auto_close int root = folder_make(into, error) ? folder_open(into, error) : -1;
        auto_archive Archive archive = {open(file, O_RDONLY | O_CLOEXEC), wait_forever};
        if (root < 0 ||
            !(unpack_all(&archive, root) || fail_errno(error, "cannot unpack %s", file)))
            return false;
    }
    return true;
}
