#include "store/images.h"

#include "base/ids.h"
#include "store/query.h"

bool store_add_image(Store *store, const char *id, const char *team_id, const char *name,
                     const json_t *description, GError **error)
{
    g_autofree char *now = timestamp_now();
    g_autofree char *text = json_to_line(description);
    /* A trigger takes the name, so that this is one transaction. */
    return store_write(store, DURABLE, error, "INSERT INTO images VALUES (?, ?, ?, ?, ?)", "sssss",
                       id, team_id, name, now, text);
}

json_t *store_images(Store *store, const char *team_id, GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT i.id, i.name, i.created_at, description, w.name FROM images i "
        "LEFT JOIN workspaces w ON w.image_id = i.id AND (?1 IS NULL OR w.team_id = ?1) "
        "WHERE ?1 IS NULL OR i.team_id = ?1 ORDER BY i.name, i.id, w.name",
        "s", team_id);
    g_autoptr(json_t) images = json_array();
    json_t *image = NULL;
    while (query_next(&query)) {
        char *columns[5];
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            columns[i] = query_string(&query, (int)i);
        if (!json_has_string(image, "image_id", columns[0])) {
            image = json_pack("{ss ss? ss so? s[]}", "image_id", columns[0], "name", columns[1],
                              "created_at", columns[2], "description",
                              json_loads(columns[3], 0, NULL), "workspaces");
            json_array_append_new(images, image);
        }
        json_array_append_new(json_object_get(image, "workspaces"), json_string(columns[4]));
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            g_free(columns[i]);
    }
    return query_end(&query, error) ? g_steal_pointer(&images) : NULL;
}

bool store_remove_image(Store *store, const char *id, GError **error)
{
    return store_write(store, DURABLE, error, "DELETE FROM images WHERE id = ?", "s", id);
}
