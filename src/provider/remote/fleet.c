#include "provider/remote/fleet.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/ids.h"
#include "base/string_sets.h"
#include "base/threads.h"
#include "provider/remote/folder.h"

#define OWNER_DIGITS 20
/* A request that was cut may make its machine a while later. */
#define UNCERTAIN_SECONDS 120

/* Guards both tables, the file of the owner, and the naming of machines by folders. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *holders; /* From a record's name to their number. */
static GHashTable *swept;   /* Of places. */

char *fleet_folder(const char *state)
{
    return g_build_filename(state, "machines", NULL);
}

/* With the path, so that a copy of a state folder does not take the machines for its orphans. */
static char *owner_of(const char *state, GError **error)
{
    LOCKED(&lock);
    g_autofree char *file = g_build_filename(state, "owner", NULL), *seed = NULL;
    if (!g_file_get_contents(file, &seed, NULL, NULL) &&
        !g_file_set_contents(file, seed = id_new(), -1, error))
        return NULL;
    char *owner =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (guchar *)seed, strlen(seed), state, -1);
    owner[OWNER_DIGITS] = '\0';
    return owner;
}

void account_free(Account *account)
{
    if (!account)
        return;
    g_clear_pointer(&account->owner, g_free);
    g_clear_pointer(&account->place, g_free);
    g_clear_pointer(&account->identity, g_free);
    account->driver->close(account);
}

Account *fleet_open(const ProviderAccess *access, const char *provider, const Wait *wait,
                    GError **error)
{
    const Provider *found = provider_find(provider, error);
    g_autofree char *owner = found ? owner_of(access->state, error) : NULL;
    ProviderAccess whole = *access;
    whole.argument = provider_argument(provider);
    whole.owner = owner;
    Account *account = owner ? found->driver->open(&whole, wait, error) : NULL;
    if (account) {
        account->driver = found->driver;
        account->owner = g_steal_pointer(&owner);
    }
    return account;
}

static guint count_holders(const char *name, int change)
{
    holders = holders ? holders : string_set_new();
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(holders, name)) + (guint)change;
    if (count)
        g_hash_table_replace(holders, g_strdup(name), GUINT_TO_POINTER(count));
    else
        g_hash_table_remove(holders, name);
    return count;
}

void fleet_hold(const char *name)
{
    LOCKED(&lock);
    count_holders(name, 1);
}

void fleet_let_go(const char *name)
{
    LOCKED(&lock);
    count_holders(name, -1);
}

char *fleet_hold_named(const char *folder)
{
    LOCKED(&lock);
    char *name = folder_machine(folder);
    if (name)
        count_holders(name, 1);
    return name;
}

Fate fleet_decide(const char *name, const char *folder)
{
    LOCKED(&lock);
    g_autofree char *named = folder_machine(folder);
    if (count_holders(name, 0) > 1)
        return FATE_LEAVE;
    if (g_strcmp0(named, name) != 0)
        return FATE_REMOVE;
    if (folder_needs_machine(folder))
        return FATE_REST;
    folder_forget_machine(folder);
    return FATE_REMOVE;
}

/* Whether a sandbox's folder names that machine. If they cannot be read, one may. */
static bool is_named(const char *state, const char *name)
{
    g_autofree char *sandboxes = g_build_filename(state, "sandboxes", NULL);
    g_autoptr(GDir) dir = g_dir_open(sandboxes, 0, NULL);
    for (const char *id; dir && (id = g_dir_read_name(dir));) {
        g_autofree char *folder = g_build_filename(sandboxes, id, NULL);
        g_autofree char *named = folder_machine(folder);
        if (g_strcmp0(named, name) == 0)
            return true;
    }
    return !dir;
}

/* Nothing takes up an orphan, so a yes still holds once the lock is released. */
static bool is_orphan(const char *state, const char *name)
{
    LOCKED(&lock);
    return !count_holders(name, 0) && !is_named(state, name);
}

bool fleet_find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                GError **error)
{
    if (!g_str_equal(record->place, account->place))
        return fail(error, ERROR_CONFLICT,
                    "its machine is at %s, but your settings and variables now lead to %s. Set "
                    "them as they were",
                    record->place, account->place);
    *ret = PRESENCE_GONE;
    if (record->id && !account->driver->find(account, record, ret, wait, error))
        return false;
    return *ret != PRESENCE_GONE || g_strcmp0(record->identity, account->identity) == 0 ||
           fail(error, ERROR_CONFLICT,
                "its machine was made with another key, and this one does not find it. Use that "
                "key or, to give the machine up, remove %s",
                record->folder);
}

static bool is_recent(const Record *record)
{
    struct stat status;
    return stat(record->folder, &status) == 0 && time(NULL) - status.st_mtime < UNCERTAIN_SECONDS;
}

/* Without an id or an isolation, its start never finished, and may have made more than one. */
bool fleet_remove(Account *account, const Record *record, const Wait *wait, GError **error)
{
    const Driver *driver = account->driver;
    if (record->id && !driver->remove(account, record->id, wait, error))
        return false;
    g_autoptr(json_t) listed =
        record->isolation ? json_object() : driver->list(account, wait, error);
    const char *id;
    const json_t *name;
    json_object_foreach (listed, id, name) {
        if (g_strcmp0(json_string_value(name), record->name) == 0 &&
            g_strcmp0(id, record->id) != 0 && !driver->remove(account, id, wait, error))
            return false;
    }
    if (listed && !(json_get_flag(record->facts, FACT_UNCERTAIN) && is_recent(record)))
        record_delete(record);
    return listed != NULL;
}

static bool sweep_place(Account *account, const char *state, const Wait *wait, GError **error)
{
    g_autoptr(json_t) listed = account->driver->list(account, wait, error);
    const char *id;
    const json_t *name;
    json_object_foreach (listed, id, name) {
        if (json_is_string(name) && is_orphan(state, json_string_value(name)) &&
            !account->driver->remove(account, id, wait, error))
            return false;
    }
    return listed != NULL;
}

static bool is_first_at(const char *place)
{
    LOCKED(&lock);
    swept = swept ? swept : string_set_new();
    return g_hash_table_add(swept, g_strdup(place));
}

void fleet_sweep_once(Account *account, const char *state, const Wait *wait)
{
    if (is_first_at(account->place))
        sweep_place(account, state, wait, NULL);
}

GPtrArray *machines_unattended(const char *state)
{
    g_autofree char *folder = fleet_folder(state);
    GPtrArray *names = string_list_new();
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    LOCKED(&lock);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (!count_holders(name, 0))
            g_ptr_array_add(names, g_strdup(name));
    return names;
}

static bool remove_orphan(const ProviderAccess *access, const char *name, const Wait *wait,
                          GError **error)
{
    g_autofree char *parent = fleet_folder(access->state);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Record) record = record_load(parent, name, &cause);
    g_autofree char *folder = g_build_filename(parent, name, NULL);
    if (!record)
        return error_is(cause, ERROR_NOT_FOUND) ? folder_remove(folder, error)
                                                : fail_with(error, &cause);
    g_autoptr(Account) account = fleet_open(access, record->provider, wait, error);
    /* One that is beyond finding, as a broken one may be, can still be removed. */
    if (account && !fleet_find(account, record, &(Presence){0}, wait, &cause) &&
        error_is(cause, ERROR_CONFLICT))
        return fail_with(error, &cause);
    return account && fleet_remove(account, record, wait, error);
}

bool machines_remove_orphans(const ProviderAccess *access, const Wait *wait, GError **error)
{
    g_autoptr(GPtrArray) names = machines_unattended(access->state);
    g_autoptr(GError) first = NULL;
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(GError) cause = NULL;
        if (is_orphan(access->state, names->pdata[i]) &&
            !remove_orphan(access, names->pdata[i], wait, &cause) && !first) {
            fail_prefix(&cause, "cannot remove the machine %s", (char *)names->pdata[i]);
            first = g_steal_pointer(&cause);
        }
    }
    return !first || fail_with(error, &first);
}
