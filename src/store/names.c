#include "store/names.h"

#include "store/peek.h"

json_t *store_peek_names(const char *path)
{
    static const char sql[] =
        "SELECT name FROM workspaces WHERE team_id = (SELECT team_id FROM people JOIN members ON "
        "person_id = id WHERE is_local ORDER BY members.rowid) ORDER BY created_at";
    json_t *names = json_array();
    g_auto(Peek) peek = peek_start(path, sql);
    while (peek_next(&peek))
        json_array_append_new(
            names, json_pack("{ss}", "workspace_name", sqlite3_column_text(peek.statement, 0)));
    return names;
}
