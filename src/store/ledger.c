#include "store/ledger.h"

#include <fcntl.h>

#include "base/ids.h"
#include "store/query.h"
#include "wire/scope.h"

static const char *const kinds[] = {
    [LEDGER_SET] = "set",     [LEDGER_CAP] = "cap",         [LEDGER_UNLIMIT] = "unlimit",
    [LEDGER_HOLD] = "hold",   [LEDGER_RELEASE] = "release", [LEDGER_SANDBOX] = "sandbox",
    [LEDGER_MODEL] = "model", [LEDGER_BUILD] = "build",
};

LedgerEntry *ledger_entry_new(LedgerKind kind, const Spender *spender)
{
    LedgerEntry *entry = g_new(LedgerEntry, 1);
    *entry = (LedgerEntry){kind, spender_copy(spender), timestamp_now()};
    return entry;
}

void ledger_entry_free(LedgerEntry *entry)
{
    spender_clear(&entry->spender);
    g_free(entry->at);
    g_free(entry->hold_id);
    g_free(entry->session_id);
    g_free(entry->model);
    g_free(entry);
}

static bool insert(Store *store, const LedgerEntry *entry, GError **error)
{
    const Spender *spender = &entry->spender;
    return store_write(store, ORDINARY, error,
                       "INSERT INTO ledger VALUES (NULL, ?1, ?2, ?3, "
                       "(SELECT name FROM workspaces WHERE id = ?3), ?4, ?5, ?6, ?7, ?8, ?9)",
                       "ssssssiii", spender->team_id, spender->person_id, spender->workspace_id,
                       entry->at, kinds[entry->kind], entry->hold_id, entry->amount, entry->held,
                       entry->milliseconds) &&
           (entry->kind != LEDGER_MODEL ||
            store_add_usage(store, spender, entry->session_id, entry->model, entry->at,
                            &entry->usage, error));
}

bool ledger_append(Store *store, const GPtrArray *entries, GError **error)
{
    LOCKED(&store->lock);
    bool is_whole = store_write(store, ORDINARY, error, "BEGIN", "");
    for (guint i = 0; is_whole && i < entries->len; i++)
        is_whole = insert(store, entries->pdata[i], error);
    return store_finish(store, is_whole, error);
}

/* A commit is durable once the write-ahead log is. SQLite keeps no lock on that file, which
 * closing a descriptor of it would drop. */
bool ledger_sync(Store *store, GError **error)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(store->db, "main"));
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fdatasync(fd) == 0) || fail_errno(error, "cannot sync %s", path);
}

bool ledger_release_all(Store *store, GError **error)
{
    g_autoptr(GPtrArray) entries =
        g_ptr_array_new_with_free_func((GDestroyNotify)ledger_entry_free);
    g_auto(Query) query =
        query_start(store, "SELECT team_id, person_id, workspace_id, id, held FROM holds", "");
    while (query_next(&query)) {
        g_auto(Spender) spender = {query_string(&query, 0), query_string(&query, 1),
                                   query_string(&query, 2)};
        LedgerEntry *entry = ledger_entry_new(LEDGER_RELEASE, &spender);
        entry->hold_id = query_string(&query, 3);
        entry->held = -query_integer(&query, 4);
        g_ptr_array_add(entries, entry);
    }
    return query_end(&query, error) && (!entries->len || ledger_append(store, entries, error));
}

json_t *ledger_accounts(Store *store, GError **error)
{
    g_auto(Query) query = query_start(store, "SELECT team_id, balance, setting FROM accounts", "");
    return query_objects(&query, error);
}

json_t *ledger_entries(Store *store, const char *team_id, gint64 after, gint64 count,
                       GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT ledger.id AS entry, at AS created_at, kind, people.name AS user, workspace_id, "
        "workspace_name, hold_id, amount, held, milliseconds FROM ledger JOIN people ON people.id "
        "= person_id WHERE +team_id = ? AND ledger.id > ? ORDER BY ledger.id LIMIT ?",
        "sii", team_id, after, count);
    return query_objects(&query, error);
}

/* Every time stamp of a day sorts before that day with a U after it. */
json_t *ledger_usage(Store *store, const UsageQuery *wanted, GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT iif(?5, substr(at, 1, 10), NULL) AS day, iif(?6, people.name, NULL) AS user,"
        " iif(?7, workspace_id, NULL) AS workspace_id, iif(?7, max(workspace_name), NULL) AS "
        "workspace_name, sum(milliseconds) AS sandbox_ms, sum(builds) AS builds, sum(calls) AS "
        "model_calls, sum(input) AS input_tokens, sum(cached) AS cached_tokens, sum(output) AS "
        "output_tokens, sum(cost) AS cost, sum(credits) AS credits FROM ("
        " SELECT person_id, workspace_id, workspace_name, at, milliseconds, kind = 'build' AS "
        "builds, 0 AS calls, 0 AS input, 0 AS cached, 0 AS output, 0 AS cost, -amount AS credits"
        " FROM ledger WHERE team_id = ?1 AND at BETWEEN ?3 AND ?4 || 'U'"
        "  AND kind IN ('sandbox', 'model', 'build')"
        " UNION ALL SELECT person_id, workspace_id, NULL, ended_at, 0, 0, 1, input_tokens + "
        "cache_read_tokens + cache_write_tokens, cache_read_tokens, output_tokens, cost, 0"
        " FROM model_calls WHERE team_id = ?1 AND ended_at BETWEEN ?3 AND ?4 || 'U'"
        ") JOIN people ON people.id = person_id WHERE ?2 IS NULL OR person_id = ?2"
        " GROUP BY 1, iif(?6, person_id, NULL), 3 ORDER BY 1, 2, 4, 3 LIMIT ?8",
        "ssssiiii", wanted->team_id, wanted->person_id, wanted->since, wanted->until,
        (gint64)wanted->by_day, (gint64)wanted->by_person, (gint64)wanted->by_workspace,
        wanted->rows_max);
    return query_objects(&query, error);
}
