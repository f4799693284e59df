/* The engine's own files and folders. */
#pragma once

#include "base/error.h"
#include "wire/io.h"

bool folder_make(const char *path, GError **error);
int folder_open(const char *path, GError **error);
bool folder_remove(const char *path, GError **error);
/* With its links, modes and owners: into `to` if that is a folder, and otherwise under that name.
 */
bool folder_copy(const char *from, const char *to, const Wait *wait, GError **error);
/* The room that it takes, as far as it can be read. */
guint64 folder_size(const char *path);

/* Creates or truncates, and makes the folders above. No sync. `size` -1 takes a string. */
bool file_write(const char *path, const void *data, gssize size, GError **error);
bool file_write_in(const char *folder, const char *name, const char *text, GError **error);

#define SCRATCH_PREFIX ".paddock-"

/* A folder with a fresh name, removed with all that it holds when the variable goes out of scope:
 * g_autoptr(Scratch) scratch = scratch_new(parent, error). */
typedef struct {
    char *path;
} Scratch;

Scratch *scratch_new(const char *parent, GError **error);
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Moves `path` out of the way at once, into `*scratch`, which is made under `parent` if NULL. Where
 * that fails, as on a full disk, `path` is removed on the spot. */
void scratch_take(Scratch **scratch, const char *parent, const char *path);

/* A seal says that a folder was written to its end, and lasts as long as the data surely does:
 * until the next boot, or for good if `synced`. Syncing is the slow part, so it can come later. */
bool folder_seal(const char *path, bool synced, GError **error);
bool folder_is_sealed(const char *path);

/* The first executable file called `name` in the absolute entries of `search_path`. */
char *program_find(const char *name, const char *search_path);

/* With every link resolved, or NULL. */
char *path_real(const char *path);

/* The folder of the running program, where Paddock's other programs are too. */
char *program_folder(void);
