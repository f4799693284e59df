#include "store/peek.h"

#include <unistd.h>

/* Even a read-only connection makes a log if there is none, and rebuilds that log's index on disk.
 * An immutable one does neither, but would miss what a killed engine has left in its log. With a
 * log, exclusive mode keeps the index in memory, and unix-none grants that mode without locking. */
Peek peek_start(const char *path, const char *sql)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *uri = g_strdup_printf(
        "file:%s?%s", escaped, access(log, F_OK) == 0 ? "vfs=unix-none" : "immutable=1");
    Peek peek = {0};
    if (!sqlite3_open_v2(uri, &peek.db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) &&
        !sqlite3_db_config(peek.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) &&
        !sqlite3_exec(peek.db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL))
        sqlite3_prepare_v2(peek.db, sql, -1, &peek.statement, NULL);
    return peek;
}

bool peek_next(Peek *peek)
{
    return peek->statement && sqlite3_step(peek->statement) == SQLITE_ROW;
}

void peek_clear(Peek *peek)
{
    sqlite3_finalize(peek->statement);
    sqlite3_close(peek->db);
}
