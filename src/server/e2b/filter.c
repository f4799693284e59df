#include "server/e2b/filter.h"

#include "base/string_sets.h"
#include "server/front/route.h"

#define PAGE_MAX 100

void filter_clear(Filter *filter)
{
    g_strfreev(filter->states);
    json_decref(filter->metadata);
    g_clear_pointer(&filter->started_after, g_date_time_unref);
    g_free(filter->after);
}

/* It is a query of its own, whose names and values were escaped once before they went into it. */
static json_t *read_metadata(const char *text, GError **error)
{
    g_autoptr(json_t) wanted = json_object();
    g_auto(GStrv) pairs = g_strsplit(text ? text : "", "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(g_strdelimit(*pair, "+", ' '), "=", 2);
        for (char **part = parts; *part; part++)
            for (int round = 0; round < 2; round++) {
                g_autofree char *plain = g_uri_unescape_string(*part, NULL);
                string_replace(part, plain ? plain : *part);
            }
        if (g_strv_length(parts) != 2 ||
            json_object_set_new(wanted, parts[0], json_string(parts[1]))) {
            fail(error, ERROR_INVALID, "\"metadata\" must be written as NAME=VALUE&NAME=VALUE");
            return NULL;
        }
    }
    return g_steal_pointer(&wanted);
}

/* One SDK puts commas between them, and another repeats the name. */
static bool read_states(const char *target, Filter *filter, GError **error)
{
    g_autoptr(GPtrArray) params = g_ptr_array_new();
    g_ptr_array_add(params, &(Param){"state", PARAM_BYTES_LIST});
    g_autoptr(json_t) query = route_query(target, params, NULL);
    g_auto(GStrv) given = json_to_bytes_list(json_object_get(query, "state"));
    g_autofree char *joined = given ? g_strjoinv(",", given) : g_strdup("");
    filter->states = g_strsplit(*joined ? joined : "running,paused", ",", -1);
    for (char **state = filter->states; *state; state++)
        if (!g_strv_contains(STRV("running", "paused"), *state))
            return fail(error, ERROR_INVALID, "\"state\" must be running or paused");
    return true;
}

bool filter_read(Filter *filter, const char *target, const json_t *query, GError **error)
{
    const char *limit = json_get_string(query, "limit"), *order = json_get_string(query, "order");
    const char *since = json_get_string(query, "startedAfter");
    const char *token = json_get_string(query, "nextToken");
    *filter = (Filter){.template = json_get_string(query, "template"),
                       .started_after = since ? g_date_time_new_from_iso8601(since, NULL) : NULL,
                       .is_oldest_first = g_strcmp0(order, "asc") == 0,
                       .limit = PAGE_MAX,
                       .after = token && *token ? g_strdup(token) : NULL};
    if (limit && !g_ascii_string_to_unsigned(limit, 10, 1, PAGE_MAX, &filter->limit, NULL))
        return fail(error, ERROR_INVALID, "\"limit\" must be from 1 to %d", PAGE_MAX);
    if (order && !g_strv_contains(STRV("asc", "desc"), order))
        return fail(error, ERROR_INVALID, "\"order\" must be asc or desc");
    if (since && !filter->started_after)
        return fail(error, ERROR_INVALID,
                    "\"startedAfter\" must be a time in ISO 8601, with a zone");
    return read_states(target, filter, error) &&
           (filter->metadata = read_metadata(json_get_string(query, "metadata"), error));
}

bool filter_read_older(Filter *filter, const json_t *query, GError **error)
{
    *filter = (Filter){.states = g_strsplit("running", ",", -1),
                       .metadata = read_metadata(json_get_string(query, "metadata"), error),
                       .limit = G_MAXUINT64};
    return filter->metadata != NULL;
}

char *filter_place_of(const json_t *sandbox)
{
    g_autofree char *time = g_strdup(json_get_string(sandbox, "startedAt"));
    return g_strconcat(g_strdelimit(time, ":+", '-'), "_", json_get_string(sandbox, "sandboxID"),
                       NULL);
}

bool filter_passes(const Filter *filter, const json_t *sandbox)
{
    const char *name;
    json_t *value;
    json_object_foreach (filter->metadata, name, value) {
        if (!json_equal(value, json_object_get(json_object_get(sandbox, "metadata"), name)))
            return false;
    }
    g_autofree char *place = filter_place_of(sandbox);
    g_autoptr(GDateTime) start =
        g_date_time_new_from_iso8601(json_get_string(sandbox, "startedAt"), NULL);
    int order = filter->after ? strcmp(place, filter->after) : 0;
    return g_strv_contains((const char *const *)filter->states,
                           json_get_string(sandbox, "state")) &&
           (!filter->template || json_has_string(sandbox, "templateID", filter->template)) &&
           (!filter->started_after || g_date_time_compare(start, filter->started_after) >= 0) &&
           (!filter->after || (filter->is_oldest_first ? order > 0 : order < 0));
}
