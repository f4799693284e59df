#include "server/connect/known.h"

#include "base/state.h"
#include "wire/scope.h"

#define RECORDS "uploaded"

static char *record_of(const Line *line, const char *folder, const char *branch)
{
    g_autoptr(json_t) key = json_pack("[s o o]", line->url, json_bytes(folder), json_bytes(branch));
    g_autofree char *name = json_digest(key);
    return g_build_filename(line->state, RECORDS, name, NULL);
}

bool known_add(const Line *line, const char *folder, const char *branch, GError **error)
{
    g_autofree char *record = record_of(line, folder, branch);
    return file_write(record, "", 0, error);
}

bool known_has(const Line *line, const char *folder, const char *branch)
{
    g_autofree char *record = record_of(line, folder, branch);
    return access(record, F_OK) == 0;
}

char *known_folder(const Line *line)
{
    g_autofree char *folder = g_strdup(line->caller->folder);
    for (; folder && *folder; *strrchr(folder, '/') = '\0') {
        if (known_has(line, folder, NULL))
            return g_steal_pointer(&folder);
        g_autofree char *git = g_build_filename(folder, ".git", NULL);
        if (access(git, F_OK) == 0)
            break;
    }
    return NULL;
}

char *known_folder_of(const Line *line, const json_t *status, const char *otherwise, GError **error)
{
    g_autofree char *folder = known_folder(line);
    g_autoptr(json_t) shown = json_text(folder);
    if (folder && json_equal(shown, json_object_get(status, "folder")))
        return g_steal_pointer(&folder);
    fail(error, ERROR_CONFLICT,
         "%s was uploaded from %s. Run this in that folder, on the machine that "
         "uploaded it%s",
         json_get_string(status, "workspace_name"), json_get_string(status, "folder"), otherwise);
    return NULL;
}

Scratch *known_scratch(const Line *line, GError **error)
{
    auto_close int state = state_open(line->state, error);
    return state >= 0 ? scratch_new(line->state, error) : NULL;
}
