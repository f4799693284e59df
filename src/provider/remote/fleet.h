/* All of one state folder's remote machines. Each is held by a sandbox of this engine's, or is
 * named by a workspace's folder, or is an orphan. */
#pragma once

#include "provider/remote/driver.h"

/* Where the records are. */
char *fleet_folder(const char *state);
/* `provider` is as --provider takes it. */
Account *fleet_open(const ProviderAccess *access, const char *provider, const Wait *wait,
                    GError **error);
void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

void fleet_hold(const char *name);
/* Holds the machine that a sandbox's folder names, and returns its name, or NULL. */
char *fleet_hold_named(const char *folder);

typedef enum {
    FATE_LEAVE,  /* Somebody else holds it, or will. */
    FATE_REST,   /* It has files that are nowhere else. */
    FATE_REMOVE, /* The folder no longer names it. */
} Fate;

/* For a holder who is about to let go. */
Fate fleet_decide(const char *name, const char *folder);
void fleet_let_go(const char *name);

/* As Driver.find. ERROR_CONFLICT says that this account cannot tell, being at another place than
 * the machine, or perhaps somebody else's. */
bool fleet_find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                GError **error);
/* Removes its machine, and any other with its name, and then the record. */
bool fleet_remove(Account *account, const Record *record, const Wait *wait, GError **error);
/* Removes this owner's machines that nothing holds or names, once for each place in an engine's
 * life. It finds those whose records have been lost. */
void fleet_sweep_once(Account *account, const char *state, const Wait *wait);
