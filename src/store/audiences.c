#include "store/audiences.h"

#include "store/query.h"

bool store_settle_audience(Store *store, const char *workspace_id, Audience wanted, Audience *ret,
                           GError **error)
{
    g_auto(Query) query = query_start(store, "SELECT is_team FROM audiences WHERE workspace_id = ?",
                                      "s", workspace_id);
    if (query_next(&query)) {
        *ret = query_integer(&query, 0) ? AUDIENCE_TEAM : AUDIENCE_OPERATOR;
        return true;
    }
    *ret = wanted;
    return query_end(&query, error) &&
           (wanted == AUDIENCE_OPEN ||
            store_write(store, DURABLE, error, "INSERT INTO audiences VALUES (?, ?)", "si",
                        workspace_id, (gint64)(wanted == AUDIENCE_TEAM)));
}
