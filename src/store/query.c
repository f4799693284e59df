#include "store/query.h"

#include <errno.h>

/* SQLite does not pass on why a sync has failed, but the log's file remembers. */
static int system_errno(sqlite3 *db)
{
    int number = sqlite3_system_errno(db);
    sqlite3_file *log = NULL;
    if (sqlite3_extended_errcode(db) == SQLITE_IOERR_FSYNC &&
        !sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log) && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &number);
    return number;
}

bool store_fail(Store *store, GError **error)
{
    int code = sqlite3_errcode(store->db) & 0xff;
    int system = system_errno(store->db);
    bool is_io = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    if (code == SQLITE_FULL || (is_io && (system == ENOSPC || system == EDQUOT))) {
        errno = ENOSPC;
        return fail_errno(error, "cannot write %s", sqlite3_db_filename(store->db, "main"));
    }
    return fail(error, code == SQLITE_CONSTRAINT ? ERROR_CONFLICT : ERROR_FAILED, STORE_FILE ": %s",
                sqlite3_errmsg(store->db));
}

static Query start(Store *store, const char *sql, const char *types, va_list arguments)
{
    pthread_mutex_lock(&store->lock);
    Query query = {store, g_hash_table_lookup(store->statements, sql), SQLITE_OK};
    if (!query.statement) {
        query.result = sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                          &query.statement, NULL);
        if (query.statement)
            g_hash_table_insert(store->statements, (void *)sql, query.statement);
    }
    for (int i = 0; types[i] && query.result == SQLITE_OK; i++) {
        if (types[i] == 'i')
            query.result = sqlite3_bind_int64(query.statement, i + 1, va_arg(arguments, gint64));
        else
            query.result = sqlite3_bind_text(query.statement, i + 1,
                                             va_arg(arguments, const char *), -1, SQLITE_STATIC);
    }
    return query;
}

Query query_start(Store *store, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    Query query = start(store, sql, types, arguments);
    va_end(arguments);
    return query;
}

void query_clear(Query *query)
{
    if (query->statement) {
        sqlite3_reset(query->statement);
        sqlite3_clear_bindings(query->statement);
    }
    pthread_mutex_unlock(&query->store->lock);
}

bool query_next(Query *query)
{
    if (query->result == SQLITE_OK || query->result == SQLITE_ROW)
        query->result = sqlite3_step(query->statement);
    return query->result == SQLITE_ROW;
}

char *query_string(Query *query, int column)
{
    return g_strdup((const char *)sqlite3_column_text(query->statement, column));
}

gint64 query_integer(Query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

bool query_end(Query *query, GError **error)
{
    while (query_next(query))
        continue;
    return query->result == SQLITE_DONE || store_fail(query->store, error);
}

static json_t *query_value(Query *query, int column)
{
    return sqlite3_column_type(query->statement, column) == SQLITE_INTEGER
               ? json_integer(query_integer(query, column))
               : json_text((const char *)sqlite3_column_text(query->statement, column));
}

json_t *query_objects(Query *query, GError **error)
{
    g_autoptr(json_t) rows = json_array();
    while (query_next(query)) {
        json_t *row = json_object();
        for (int i = 0; i < sqlite3_column_count(query->statement); i++)
            json_object_set_new(row, sqlite3_column_name(query->statement, i),
                                query_value(query, i));
        json_array_append_new(rows, row);
    }
    return query_end(query, error) ? g_steal_pointer(&rows) : NULL;
}

json_t *query_objects_with_json(Query *query, const char *column, GError **error)
{
    json_t *rows = query_objects(query, error);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set_new(row, column, json_loads(json_get_string(row, column), 0, NULL));
    }
    return rows;
}

bool store_write(Store *store, Durability durability, GError **error, const char *sql,
                 const char *types, ...)
{
    LOCKED(&store->lock);
    if (durability == DURABLE &&
        sqlite3_exec(store->db, "PRAGMA synchronous = FULL", NULL, NULL, NULL))
        return store_fail(store, error);
    va_list arguments;
    va_start(arguments, types);
    Query query = start(store, sql, types, arguments);
    va_end(arguments);
    bool written = query_end(&query, error);
    query_clear(&query);
    if (durability == DURABLE)
        sqlite3_exec(store->db, "PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
    return written;
}

bool store_begin(Store *store, GError **error)
{
    return !sqlite3_exec(store->db, "PRAGMA synchronous = FULL; BEGIN", NULL, NULL, NULL) ||
           store_fail(store, error);
}

bool store_finish(Store *store, bool is_whole, GError **error)
{
    bool committed = is_whole && (!sqlite3_exec(store->db, "COMMIT", NULL, NULL, NULL) ||
                                  store_fail(store, error));
    if (!committed)
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_exec(store->db, "PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
    return committed;
}
