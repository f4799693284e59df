/* Secrets at rest. The database holds them sealed, and the key to them is a file beside it, so a
 * copy of the database alone gives none away. */
#pragma once

#include "base/error.h"

#define VAULT_KEY_FILE "master.key"

/* As text. It opens only with the same `binding`, so it cannot be moved to another row. The first
 * use makes the key in the `state` folder. */
char *vault_seal(const char *state, const char *secret, const char *binding, GError **error);
char *vault_open(const char *state, const char *sealed, const char *binding, GError **error);

/* A secret, as text, that is the same each time for that purpose and is stored nowhere. */
char *vault_derive(const char *state, const char *purpose, bool makes_key, GError **error);
