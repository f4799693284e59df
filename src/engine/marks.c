#include "engine/marks.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine/queue.h"

#define PREFIX "mark-"

static char *file_of(const Workspace *workspace, const char *session_id)
{
    return g_strconcat(workspace->folder, "/" PREFIX, session_id, NULL);
}

static GPtrArray *list_marks(Workspace *workspace, bool only_abandoned)
{
    GPtrArray *files = string_list_new();
    g_autoptr(GDir) dir = g_dir_open(workspace->folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_prefix(name, PREFIX) &&
            !(only_abandoned && turns_running(workspace, name + strlen(PREFIX))))
            g_ptr_array_add(files, g_build_filename(workspace->folder, name, NULL));
    return files;
}

Snapshot *mark_set(const Lease *lease, const char *session_id, GError **error)
{
    g_autofree char *file = file_of(lease->workspace, session_id);
    g_autoptr(GPtrArray) abandoned = list_marks(lease->workspace, true);
    if (abandoned->len && access(file, F_OK) < 0)
        rename(abandoned->pdata[0], file);
    Snapshot *earlier = snapshot_load(file, NULL);
    if (earlier)
        return earlier;
    g_autoptr(Snapshot) start = snapshot_take(lease->box->sandbox, &wait_forever, error);
    if (start && snapshot_save(start, file, error))
        return g_steal_pointer(&start);
    unlink(file);
    return NULL;
}

void mark_clear(const Workspace *workspace, const char *session_id)
{
    g_autofree char *file = file_of(workspace, session_id);
    unlink(file);
}

bool marks_exist(Workspace *workspace)
{
    g_autoptr(GPtrArray) marks = list_marks(workspace, false);
    return marks->len > 0;
}

bool marks_are_abandoned(Workspace *workspace)
{
    g_autoptr(GPtrArray) abandoned = list_marks(workspace, true);
    return abandoned->len > 0;
}

void marks_clear_abandoned(Workspace *workspace)
{
    g_autoptr(GPtrArray) abandoned = list_marks(workspace, true);
    for (guint i = 0; i < abandoned->len; i++)
        unlink(abandoned->pdata[i]);
}
