#include "http/headers.h"

#include <fnmatch.h>
#include <stdbool.h>

#include "base/string_sets.h"

Headers *headers_new(void)
{
    return string_map_new();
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

void headers_add_bearer(Headers *headers, const char *token)
{
    g_autofree char *value = g_strconcat("Bearer ", token, NULL);
    headers_add(headers, "authorization", value);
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

const char *headers_credentials(Headers *headers, const char *scheme)
{
    const char *value = headers_get(headers, "authorization");
    size_t length = strlen(scheme);
    bool has_scheme = value && !g_ascii_strncasecmp(value, scheme, length) && value[length] == ' ';
    return has_scheme ? value + length + 1 : NULL;
}

void headers_print(Headers *headers, GString *head)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        g_string_append_printf(head, "%s: %s\r\n", (char *)name, (char *)value);
}
