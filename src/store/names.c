#include "store/names.h"

#include "store/query.h"

#define BUSY_TIMEOUT_MS 200

json_t *store_peek_names(const char *path)
{
    static const char sql[] =
        "SELECT name FROM workspaces WHERE team_id = (SELECT team_id FROM people JOIN members ON "
        "person_id = id WHERE is_local ORDER BY members.rowid) ORDER BY created_at";
    json_t *names = json_array();
    sqlite3 *db;
    sqlite3_stmt *statement = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS) == SQLITE_OK &&
        sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK)
        while (sqlite3_step(statement) == SQLITE_ROW)
            json_array_append_new(
                names, json_pack("{ss}", "workspace_name", sqlite3_column_text(statement, 0)));
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return names;
}
