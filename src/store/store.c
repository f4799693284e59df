#include "base/ids.h"
#include "store/peek.h"
#include "store/query.h"
#include "store/schema.h"

#define APPLICATION_ID "1346651211" /* "PDDK" */
#define BUSY_TIMEOUT_MS 5000

static bool execute(Store *store, const char *sql, GError **error)
{
    if (sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK)
        return true;
    store_fail(store, error);
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

static bool read_version(Store *store, gint64 *ret, GError **error)
{
    g_auto(Query) query = query_start(store, "PRAGMA user_version", "");
    *ret = query_next(&query) ? query_integer(&query, 0) : 0;
    return query_end(&query, error);
}

static bool check_version(const char *path, gint64 version, gint64 latest, GError **error)
{
    return (version >= 0 && version <= latest) ||
           fail(error, ERROR_FAILED,
                "%s was written by a later Paddock (format %ld, and this one reads up to %ld). "
                "Upgrade Paddock, or set PADDOCK_HOME to another folder",
                path, version, latest);
}

/* Whatever else is wrong with the file is for the real opening to say. */
static bool peek_at_version(const char *path, const char *const *migrations, GError **error)
{
    g_auto(Peek) peek = peek_start(path, "PRAGMA user_version");
    return !peek_next(&peek) || check_version(path, sqlite3_column_int64(peek.statement, 0),
                                              g_strv_length((char **)migrations), error);
}

bool store_check_version(const char *path, GError **error)
{
    return peek_at_version(path, schema_migrations, error);
}

/* Each migration is one transaction with its version, so a crash leaves some whole version. */
static bool migrate(Store *store, const char *path, const char *const *migrations, GError **error)
{
    gint64 version, latest = g_strv_length((char **)migrations);
    if (!read_version(store, &version, error) || !check_version(path, version, latest, error))
        return false;
    if (!execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", error))
        return false;
    for (; version < latest; version++) {
        g_autofree char *script =
            g_strdup_printf("BEGIN; %s; PRAGMA application_id = " APPLICATION_ID
                            "; PRAGMA user_version = %ld; COMMIT",
                            migrations[version], version + 1);
        if (!execute(store, script, error))
            return false;
    }
    return execute(store, "PRAGMA foreign_keys = ON", error);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

Store *store_open_with(const char *path, const char *const *migrations, GError **error)
{
    if (!peek_at_version(path, migrations, error))
        return NULL;
    g_autoptr(Store) store = g_new0(Store, 1);
    store->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    store->watches = g_ptr_array_new();
    if (sqlite3_open_v2(path, &store->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL)) {
        store_fail(store, error);
        return NULL;
    }
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    return migrate(store, path, migrations, error) ? g_steal_pointer(&store) : NULL;
}

Store *store_open(const char *path, GError **error)
{
    return store_open_with(path, schema_migrations, error);
}

void store_free(Store *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    g_ptr_array_unref(store->watches);
    sqlite3_close(store->db);
    g_free(store);
}

static bool add_local_owner(Store *store, GError **error)
{
    g_autofree char *team = id_new();
    g_autofree char *person = id_new();
    g_autofree char *script = g_strdup_printf(
        "BEGIN; INSERT INTO teams VALUES ('%1$s', 'local');"
        "INSERT INTO people VALUES ('%2$s', 'local', 1);"
        "INSERT INTO members (team_id, person_id, role) VALUES ('%1$s', '%2$s', 'owner'); COMMIT",
        team, person);
    return execute(store, script, error);
}

bool store_local_owner(Store *store, char **ret_team_id, char **ret_person_id, GError **error)
{
    for (;;) {
        g_auto(Query) query =
            query_start(store,
                        "SELECT team_id, id FROM people JOIN members ON person_id = id "
                        "WHERE is_local ORDER BY members.rowid",
                        "");
        if (query_next(&query)) {
            *ret_team_id = query_string(&query, 0);
            *ret_person_id = query_string(&query, 1);
            return true;
        }
        if (!query_end(&query, error) || !add_local_owner(store, error))
            return false;
    }
}

bool store_compact(Store *store, GError **error)
{
    LOCKED(&store->lock);
    /* In memory, since the engine has no other place for SQLite's copy. */
    return !sqlite3_exec(store->db,
                         "PRAGMA temp_store = MEMORY; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
                         NULL, NULL, NULL) ||
           store_fail(store, error);
}
