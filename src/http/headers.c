#include "http/headers.h"

#include <fnmatch.h>
#include <stdbool.h>

Headers *headers_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static bool is_well_formed(const char *name, const char *value)
{
    for (const char *c = name; *c; c++)
        if (!g_ascii_isalnum(*c) && *c != '-' && *c != '_')
            return false;
    for (const char *c = value; *c; c++)
        if (g_ascii_iscntrl(*c) && *c != '\t')
            return false;
    return *name;
}

void headers_add(Headers *headers, const char *name, const char *value)
{
    if (!is_well_formed(name, value))
        return;
    char *lower = g_ascii_strdown(name, -1);
    const char *earlier = headers_get(headers, lower);
    g_hash_table_replace(headers, lower,
                         earlier ? g_strjoin(",", earlier, value, NULL) : g_strdup(value));
}

Headers *headers_select(Headers *headers, const char *const *patterns)
{
    Headers *selected = headers_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        for (const char *const *pattern = patterns; *pattern; pattern++)
            if (fnmatch(*pattern, name, 0) == 0)
                g_hash_table_replace(selected, g_strdup(name), g_strdup(value));
    return selected;
}

char *headers_cookie(Headers *headers, const char *name)
{
    const char *all = headers_get(headers, "cookie");
    g_auto(GStrv) cookies = g_strsplit_set(all ? all : "", ";,", -1);
    for (char **cookie = cookies; *cookie; cookie++)
        if (g_str_has_prefix(g_strstrip(*cookie), name) && (*cookie)[strlen(name)] == '=')
            return g_strdup(*cookie + strlen(name) + 1);
    return NULL;
}

void headers_put_all(Headers *headers, Headers *more)
{
    if (!more)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, more);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        g_hash_table_replace(headers, g_strdup(name), g_strdup(value));
}
