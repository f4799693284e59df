#include "server/e2b/listing.h"

#include "server/e2b/filter.h"
#include "server/e2b/sandboxes.h"

static json_t *list(Inquiry *inquiry, const Filter *filter, GError **error)
{
    g_autoptr(json_t) terms = inquiry_call(inquiry, "term.list", json_object(), error);
    json_t *page = terms ? json_array() : NULL;
    for (size_t i = 0, count = json_array_size(terms); i < count; i++) {
        const json_t *term = json_array_get(terms, filter->is_oldest_first ? i : count - 1 - i);
        g_autoptr(json_t) sandbox = sandboxes_describe(term);
        if (!json_get_flag(term, "plain_user") || !filter_passes(filter, sandbox))
            continue;
        if (json_array_size(page) == filter->limit) {
            g_autofree char *token = filter_place_of(json_array_get(page, filter->limit - 1));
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
    return filter_read(&filter, inquiry->visit->request->target, inquiry->query, error)
               ? list(inquiry, &filter, error)
               : NULL;
}

json_t *listing_answer_older(Inquiry *inquiry, GError **error)
{
    g_auto(Filter) filter = {0};
    return filter_read_older(&filter, inquiry->query, error) ? list(inquiry, &filter, error) : NULL;
}
