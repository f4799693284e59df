#include "base/excerpt.h"

#include <string.h>

void excerpt_add(Excerpt *excerpt, const void *data, size_t size)
{
    const char *bytes = data;
    if (size && excerpt->total < EXCERPT_PART)
        memcpy(excerpt->head + excerpt->total, bytes, MIN(size, EXCERPT_PART - excerpt->total));
    for (size_t at = size > EXCERPT_PART ? size - EXCERPT_PART : 0; at < size;) {
        size_t position = (excerpt->total + at) % EXCERPT_PART;
        size_t part = MIN(size - at, EXCERPT_PART - position);
        memcpy(excerpt->tail + position, bytes + at, part);
        at += part;
    }
    excerpt->total += size;
}

char *excerpt_text(const Excerpt *excerpt)
{
    uint64_t at = MIN(excerpt->total, EXCERPT_PART);
    g_autoptr(GString) text = g_string_new_len(excerpt->head, (gssize)at);
    if (excerpt->total > 2 * EXCERPT_PART) {
        at = excerpt->total - EXCERPT_PART;
        g_string_append_printf(text, "\n[%" G_GUINT64_FORMAT " bytes left out]\n",
                               at - EXCERPT_PART);
    }
    for (; at < excerpt->total; at++)
        g_string_append_c(text, excerpt->tail[at % EXCERPT_PART]);
    return g_utf8_make_valid(text->str, (gssize)text->len);
}

char *excerpt_of(const char *text, size_t size)
{
    Excerpt excerpt = {0};
    excerpt_add(&excerpt, text, size);
    return excerpt_text(&excerpt);
}
