/* The engine's SQLite database. All SQL is in this folder. Any thread may call in. */
#pragma once

#include "base/error.h"

#define STORE_FILE "paddock.db"

typedef struct Store Store;

/* Creates or migrates it. One from a later version is refused, untouched. */
Store *store_open(const char *path, GError **error);

/* Only that refusal, for whoever would write to the state folder before an engine does. */
bool store_check_version(const char *path, GError **error);

/* As store_open(), with a list of migrations other than the product's, for tests. */
Store *store_open_with(const char *path, const char *const *migrations, GError **error);

void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Gives the room of deleted rows back to the disk. */
bool store_compact(Store *store, GError **error);

/* The user of this machine, who owns a team of one. */
bool store_local_owner(Store *store, char **ret_team_id, char **ret_person_id, GError **error);
