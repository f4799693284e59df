#include "store/uploads.h"

#include "base/ids.h"
#include "store/query.h"

char *store_uploaded_project(Store *store, const char *team_id, const char *person_id,
                             const char *folder, GError **error)
{
    g_auto(Query) query = query_start(
        store, "SELECT id FROM projects WHERE team_id = ? AND uploader_id = ? AND upload = ?",
        "sss", team_id, person_id, folder);
    if (query_next(&query))
        return query_string(&query, 0);
    g_autofree char *id = id_new(), *now = timestamp_now();
    return query_end(&query, error) &&
                   store_write(
                       store, ORDINARY, error,
                       "INSERT INTO projects (team_id, uploader_id, upload, id, created_at) "
                       "VALUES (?, ?, ?, ?, ?)",
                       "sssss", team_id, person_id, folder, id, now)
               ? g_steal_pointer(&id)
               : NULL;
}
