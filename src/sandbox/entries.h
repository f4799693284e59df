/* Single files and folders of a running sandbox, by their absolute paths inside.
 *
 * An entry is {path, type, size, mode, uid, gid, modified_at}, and for a link `target` and
 * `target_type`. A path that is not UTF-8 is also there as `path_bytes`. */
#pragma once

#include "base/json.h"
#include "sandbox/sandbox.h"

/* Of one description: how many entries, and how long their paths and targets are in all. */
#define ENTRIES_MAX 10000
#define ENTRY_NAMES_MAX ((size_t)4 << 20)

/* {entry, entries, truncated}, where `entries` are those to that depth below it, by path. */
json_t *entry_describe(Sandbox *sandbox, const char *path, guint32 depth, const Wait *wait,
                       GError **error);

/* These three make the folders that the new path lacks. The first writes all that `from` gives. */
bool entry_write(Sandbox *sandbox, const char *path, int from, const Wait *wait, guint64 *ret_size,
                 GError **error);
/* ERROR_CONFLICT if the folder is there already. */
bool entry_make_folder(Sandbox *sandbox, const char *path, const Wait *wait, GError **error);
bool entry_move(Sandbox *sandbox, const char *path, const char *to, const Wait *wait,
                GError **error);

/* With all that it holds. Success if it was not there. */
bool entry_remove(Sandbox *sandbox, const char *path, const Wait *wait, GError **error);

/* Returns once the folder is being watched. Closing `*ret` ends that. */
bool entry_watch(Sandbox *sandbox, const char *path, bool is_recursive, const Wait *wait,
                 Archive *ret, GError **error);
/* Waits for {name, change}, with `entry` if there is one now. */
json_t *entry_next_change(Archive *archive, const char *path, GError **error);
