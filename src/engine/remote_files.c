#include "engine/remote_files.h"

#include "engine/fill.h"
#include "engine/marks.h"
#include "sandbox/lending.h"
#include "sandbox/saving.h"

bool box_send_history(const Box *box, const Wait *wait, GError **error)
{
    return !sandbox_is_remote(box->sandbox) || !box->checkout ||
           sandbox_send_history(box->sandbox, box->checkout->history, wait, error);
}

bool box_save(const Box *box, const char *folder, const Wait *wait, GError **error)
{
    return !sandbox_is_remote(box->sandbox) ||
           sandbox_save(box->sandbox, folder, saving_limit(&box->limits), wait, error);
}

/* Every file has a new inode now, and must not pass for changed on that account. */
static bool restore(Box *box, const Wait *wait, GError **error)
{
    g_autoptr(Snapshot) saved = sandbox_restore(box->sandbox, box->folder, wait, error);
    g_autoptr(Snapshot) now = saved ? snapshot_take(box->sandbox, wait, error) : NULL;
    g_autoptr(GDir) dir = now ? g_dir_open(box->folder, 0, error) : NULL;
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        bool is_snapshot = g_str_equal(name, BASELINE_FILE) || g_str_has_prefix(name, MARK_PREFIX);
        g_autofree char *file = g_build_filename(box->folder, name, NULL);
        g_autoptr(Snapshot) earlier = is_snapshot ? snapshot_load(file, NULL) : NULL;
        if (earlier)
            snapshot_carry_over(earlier, saved, now);
        if (earlier && !snapshot_replace(earlier, file, error))
            return false;
    }
    return dir != NULL;
}

bool box_move_in(Box *box, const Wait *wait, GError **error)
{
    Machine *machine = sandbox_machine(box->sandbox);
    if (!sandbox_is_remote(box->sandbox))
        return true;
    if (machine->files == FILES_NONE && !box->was_filled) {
        box->was_filled = true;
        if (!folder_remove(box->folder, error) || !folder_make(box->folder, error))
            return false;
    }
    return box_send_history(box, wait, error) &&
           (machine->files != FILES_SAVED || restore(box, wait, error)) &&
           machine->provider->take_files(machine, error);
}
