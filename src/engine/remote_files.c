#include "engine/remote_files.h"

#include "engine/fill.h"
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
    g_autoptr(Snapshot) baseline = now ? box_baseline(box, error) : NULL;
    if (!baseline)
        return false;
    snapshot_carry_over(baseline, saved, now);
    return box_set_baseline(box, baseline, error);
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
