#include "base/replacer.h"

#include <string.h>

#include "base/string_sets.h"

struct Replacer {
    GPtrArray *from, *to;
    size_t longest;
    bool can_begin[256];
    GString *held;
};

Replacer *replacer_new(void)
{
    Replacer *replacer = g_new(Replacer, 1);
    *replacer =
        (Replacer){.from = string_list_new(), .to = string_list_new(), .held = g_string_new(NULL)};
    return replacer;
}

void replacer_free(Replacer *replacer)
{
    g_ptr_array_unref(replacer->from);
    g_ptr_array_unref(replacer->to);
    g_string_free(replacer->held, TRUE);
    g_free(replacer);
}

void replacer_add(Replacer *replacer, const char *from, const char *to)
{
    g_assert(*from);
    g_ptr_array_add(replacer->from, g_strdup(from));
    g_ptr_array_add(replacer->to, g_strdup(to));
    replacer->longest = MAX(replacer->longest, strlen(from));
    replacer->can_begin[(guchar)*from] = true;
}

/* Returns how many bytes it has dealt with. */
static size_t step(const Replacer *replacer, const char *at, GString *out)
{
    for (guint i = 0; replacer->can_begin[(guchar)*at] && i < replacer->from->len; i++) {
        const char *from = replacer->from->pdata[i];
        if (strncmp(at, from, strlen(from)) == 0) {
            g_string_append(out, replacer->to->pdata[i]);
            return strlen(from);
        }
    }
    g_string_append_c(out, *at);
    return 1;
}

void replacer_feed(Replacer *replacer, const char *bytes, size_t size, bool is_last, GString *out)
{
    GString *held = g_string_append_len(replacer->held, bytes, (gssize)size);
    size_t at = 0;
    while (at < held->len && (is_last || held->len - at >= replacer->longest))
        at += step(replacer, held->str + at, out);
    g_string_erase(held, 0, (gssize)at);
}
