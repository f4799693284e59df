/* Statements, for the other files of this folder. */
#pragma once

#include <sqlite3.h>

#include "base/json.h"
#include "base/threads.h"
#include "store/store.h"

struct Store {
    pthread_mutex_t lock; /* Recursive. Guards all below. */
    sqlite3 *db;
    GHashTable *statements; /* Prepared, by the address of their text. */
    GPtrArray *watches;
};

/* Holds the store's lock until it is cleared. */
typedef struct {
    Store *store;
    sqlite3_stmt *statement;
    int result;
} Query;

/* `sql` must be a literal. `types` has a letter for each argument: s for a string or NULL, and
 * i for a gint64. Any failure shows in query_end(). */
Query query_start(Store *store, const char *sql, const char *types, ...);
void query_clear(Query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, query_clear)

bool query_next(Query *query);
char *query_string(Query *query, int column);
gint64 query_integer(Query *query, int column);

/* The remaining rows, each an object with a member for each column. */
json_t *query_objects(Query *query, GError **error);
/* The same, where the text in that column is JSON and is given as such. */
json_t *query_objects_with_json(Query *query, const char *column, GError **error);

/* Runs it to its end, and says whether all went well. */
bool query_end(Query *query, GError **error);

/* An ordinary write survives kill -9. A durable one survives a power cut, and so then does every
 * write before it, unless it changed nothing: SQLite then has nothing to sync. */
typedef enum { ORDINARY, DURABLE } Durability;

bool store_write(Store *store, Durability durability, GError **error, const char *sql,
                 const char *types, ...);

/* Ordinary writes between these two are durable together, or not made at all. The store's lock must
 * be held throughout. */
bool store_begin(Store *store, GError **error);
bool store_finish(Store *store, bool is_whole, GError **error);

bool store_fail(Store *store, GError **error);
