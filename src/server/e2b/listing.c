#include "server/e2b/listing.h"

#include "base/string_sets.h"
#include "server/e2b/sandboxes.h"
#include "server/front/route.h"

#define PAGE_MAX 100

typedef struct {
    char **states;
    json_t *metadata;
    const char *template;
    GDateTime *started_after;
    bool is_oldest_first;
    guint64 limit;
    char *after; /* The place of the last that an earlier page had. */
} Filter;

static void filter_clear(Filter *filter)
{
    g_strfreev(filter->states);
    json_decref(filter->metadata);
    g_clear_pointer(&filter->started_after, g_date_time_unref);
    g_free(filter->after);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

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
static bool read_states(const Inquiry *inquiry, Filter *filter, GError **error)
{
    g_autoptr(GPtrArray) params = g_ptr_array_new();
    g_ptr_array_add(params, &(Param){"state", PARAM_BYTES_LIST});
    g_autoptr(json_t) query = route_query(inquiry->visit->request->target, params, NULL);
    g_auto(GStrv) given = json_to_bytes_list(json_object_get(query, "state"));
    g_autofree char *joined = given ? g_strjoinv(",", given) : g_strdup("");
    filter->states = g_strsplit(*joined ? joined : "running,paused", ",", -1);
    for (char **state = filter->states; *state; state++)
        if (!g_strv_contains(STRV("running", "paused"), *state))
            return fail(error, ERROR_INVALID, "\"state\" must be running or paused");
    return true;
}

static bool read_filter(const Inquiry *inquiry, Filter *filter, GError **error)
{
    const json_t *query = inquiry->query;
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
    return read_states(inquiry, filter, error) &&
           (filter->metadata = read_metadata(json_get_string(query, "metadata"), error));
}

/* These sort as the sandboxes began, so a page goes on rightly whatever has ended since. */
static char *place_of_sandbox(const json_t *sandbox)
{
    g_autofree char *time = g_strdup(json_get_string(sandbox, "startedAt"));
    return g_strconcat(g_strdelimit(time, ":+", '-'), "_", json_get_string(sandbox, "sandboxID"),
                       NULL);
}

static bool passes(const Filter *filter, const json_t *sandbox)
{
    const char *name;
    json_t *value;
    json_object_foreach (filter->metadata, name, value) {
        if (!json_equal(value, json_object_get(json_object_get(sandbox, "metadata"), name)))
            return false;
    }
    g_autofree char *place = place_of_sandbox(sandbox);
    g_autoptr(GDateTime) start =
        g_date_time_new_from_iso8601(json_get_string(sandbox, "startedAt"), NULL);
    int order = filter->after ? strcmp(place, filter->after) : 0;
    return g_strv_contains((const char *const *)filter->states,
                           json_get_string(sandbox, "state")) &&
           (!filter->template || json_has_string(sandbox, "templateID", filter->template)) &&
           (!filter->started_after || g_date_time_compare(start, filter->started_after) >= 0) &&
           (!filter->after || (filter->is_oldest_first ? order > 0 : order < 0));
}

static json_t *list(Inquiry *inquiry, const Filter *filter, GError **error)
{
    g_autoptr(json_t) terms = inquiry_call(inquiry, "term.list", json_object(), error);
    json_t *page = terms ? json_array() : NULL;
    for (size_t i = 0, count = json_array_size(terms); i < count; i++) {
        const json_t *term = json_array_get(terms, filter->is_oldest_first ? i : count - 1 - i);
        g_autoptr(json_t) sandbox = sandboxes_describe(term);
        if (!json_get_flag(term, "plain_user") || !passes(filter, sandbox))
            continue;
        if (json_array_size(page) == filter->limit) {
            g_autofree char *token = place_of_sandbox(json_array_get(page, filter->limit - 1));
            headers_add(inquiry->headers, "x-next-token", token);
            break;
        }
        json_array_append(page, sandbox);
    }
    return page;
}

json_t *listing_answer(Inquiry *inquiry, GError **error)
{
    g_auto(Filter) filter = {0};
    return read_filter(inquiry, &filter, error) ? list(inquiry, &filter, error) : NULL;
}

json_t *listing_answer_older(Inquiry *inquiry, GError **error)
{
    g_auto(Filter) filter = {.states = g_strsplit("running", ",", -1), .limit = G_MAXUINT64};
    filter.metadata = read_metadata(json_get_string(inquiry->query, "metadata"), error);
    return filter.metadata ? list(inquiry, &filter, error) : NULL;
}
