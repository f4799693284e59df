/* The files of a sandbox that is not on this machine. For a native one, each of these does nothing.
 */
#pragma once

#include "engine/box.h"

/* Gives a new machine what its folder had. If that is lost, the box is to be filled after all. */
bool box_move_in(Box *box, const Wait *wait, GError **error);
/* Makes a copy of its files in `folder`. */
bool box_save(const Box *box, const char *folder, const Wait *wait, GError **error);
/* What its .git borrows, as the mirror has it now. */
bool box_send_history(const Box *box, const Wait *wait, GError **error);

/* The most that is saved. A file with several names is saved under each. */
static inline guint64 saving_limit(const Limits *limits)
{
    return 3 * limits->disk;
}
