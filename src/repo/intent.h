/* What an apply means to do to the user's folder, written down before it does any of it. So it can
 * be taken back from any point, by the same process after a failure or by the next after a crash.
 *
 * The record is in the state folder, where no draft or clone can forge one. The files are staged in
 * the user's folder, so that each takes its place by a rename, and what it displaces stays there
 * until the apply is done. Nothing here follows a link. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "wire/io.h"

/* Where in the staging folder the new files are, each under its own path. */
#define STAGED_FILES "new"

typedef enum { DEED_REMOVE = 'r', DEED_FOLDER = 'f', DEED_ADD = 'a', DEED_REPLACE = 'x' } Deed;

typedef struct {
    Deed deed;
    char *path;
    char *stamp; /* Of the new file. One that has another is the user's, and is not taken back. */
    char *aside; /* Where in the staging folder the old one goes, unless the two are exchanged. */
} Step;

typedef struct {
    char *record, *folder, *staging_folder;
    int root, staging;
    GPtrArray *steps;
    bool is_done;
    bool may_be_cleared; /* The folder is wholly as it was, or wholly as it is to be. */
} Intent;

/* Waits for other applies, and excludes them until the descriptor is closed. Then it settles what
 * earlier ones have left, and fails if `folder` is still half changed. */
int intents_lock(const char *state, const char *folder, const Wait *wait, GError **error);
/* The same settling, unless an apply is under way and so has done it. */
void intents_recover(const char *state);

/* Makes the staging folder. The lock must be held. */
Intent *intent_new(const char *state, const char *folder, GError **error);
/* Clears the staging folder and the record away, unless they are needed to take something back. */
void intent_free(Intent *intent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intent, intent_free)

/* `fresh` is NULL if no file comes. */
void intent_add(Intent *intent, Deed deed, const char *path, const struct stat *fresh);
/* Only after this may the steps be taken, in their order. */
bool intent_declare(Intent *intent, GError **error);
/* Syncs the steps, which from then on stand. That may be so on failure too: see `is_done`. */
bool intent_conclude(Intent *intent, GError **error);
/* Undoes whichever steps were taken. If it fails, the next apply or engine tries again. */
bool intent_take_back(Intent *intent, GError **error);

/* Renames `staged` to `path`, with renameat2's flags, or `path` to `staged`. These set errno. */
bool intent_move_in(const Intent *intent, const char *staged, const char *path, unsigned flags);
bool intent_move_out(const Intent *intent, const char *path, const char *staged);

/* Gives a mode of 0 if nothing is there. It fails, with errno, only if that cannot be told. */
bool path_status(int root, const char *path, struct stat *ret);
/* Differs once the file is written or replaced, but not when it is renamed. */
char *file_stamp(const struct stat *status);
