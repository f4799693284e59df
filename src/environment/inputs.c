#include "environment/inputs.h"

#include <string.h>

#include "base/string_sets.h"
#include "policy/names.h"

#define ANY_DEPTH "**"
#define ANYWHERE ANY_DEPTH "/"
#define GAP "/" ANY_DEPTH "/"

char *input_for_path(const char *path)
{
    GString *pattern = g_string_new("/");
    for (; *path; path++) {
        if (strchr("*?[\\{", *path))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *path);
    }
    return g_string_free(pattern, FALSE);
}

static bool ends_at_any_depth(const GPtrArray *parts)
{
    return parts->len && g_str_equal(parts->pdata[parts->len - 1], ANY_DEPTH);
}

/* Adds the components of `text`. Fails if they lead out of the project, or up from anywhere. */
static bool add_parts(GPtrArray *parts, const char *text)
{
    g_auto(GStrv) typed = g_strsplit(text, "/", -1);
    for (char **part = typed; *part; part++) {
        if (g_str_equal(*part, "..")) {
            if (!parts->len || ends_at_any_depth(parts))
                return false;
            g_ptr_array_remove_index(parts, parts->len - 1);
        } else if (**part && !g_str_equal(*part, ".") &&
                   !(g_str_equal(*part, ANY_DEPTH) && ends_at_any_depth(parts)))
            g_ptr_array_add(parts, g_strdup(*part));
    }
    return true;
}

static bool is_one_name(const char *typed)
{
    return g_regex_match_simple("^(?!\\.\\.?/*\\z)[^/]+/*\\z", typed, G_REGEX_RAW, 0);
}

static char *join_parts(GPtrArray *parts)
{
    /* A folder's pattern covers what is in it anyway. */
    if (ends_at_any_depth(parts))
        g_ptr_array_remove_index(parts, parts->len - 1);
    if (!parts->len)
        return g_strdup("*");
    bool is_anywhere = g_str_equal(parts->pdata[0], ANY_DEPTH);
    if (is_anywhere && parts->len == 2 && !strchr("! ", *(char *)parts->pdata[1]))
        return g_strdup(parts->pdata[1]);
    g_ptr_array_add(parts, NULL);
    g_autofree char *joined = g_strjoinv("/", (char **)parts->pdata);
    return g_strconcat(is_anywhere ? "" : "/", joined, NULL);
}

static char *fail_input(const char *typed, const char *why, GError **error)
{
    fail(error, ERROR_INVALID, "the input \"%s\" %s", typed, why);
    return NULL;
}

char *input_normalize(const char *typed, const char *folder, GError **error)
{
    if (*typed == '!')
        return fail_input(typed, "is an exception. List only what the setup needs", error);
    if (g_regex_match_simple("(?<!\\\\)\\{[^}]*,", typed, G_REGEX_RAW, 0))
        return fail_input(typed, "has braces. Give one input for each choice", error);

    g_autoptr(GPtrArray) parts = string_list_new();
    g_autofree char *here = input_for_path(folder);
    if (is_one_name(typed))
        add_parts(parts, ANY_DEPTH);
    else if (*typed != '/' && !g_str_has_prefix(typed, ANYWHERE))
        add_parts(parts, here);
    if (!add_parts(parts, typed))
        return fail_input(typed, "leads out of the project", error);

    g_autofree char *pattern = join_parts(parts);
    if (g_str_has_suffix(pattern, " "))
        return fail_input(typed, "has a name that ends in a space. Write that as ?", error);
    /* Each gap multiplies the cost of a match by the depth of the path. */
    const char *gap = strstr(pattern, GAP);
    if (gap && strstr(gap + 1, GAP))
        return fail_input(typed, "has ** in its middle more than once", error);
    return g_steal_pointer(&pattern);
}

/* What follows the first run of whole components that matches: "" or "/rest". */
static const char *match_along(const char *pattern, const char *path)
{
    g_autofree char *item = g_strdup(path);
    for (const char *end = strchrnul(path, '/');; end = strchrnul(end + 1, '/')) {
        item[end - path] = '\0';
        if (name_matches(pattern, item))
            return end;
        if (!*end)
            return NULL;
        item[end - path] = '/';
    }
}

/* Most paths of a large tree fail this, which costs far less than a match. */
static bool has_plain_end(const char *pattern, const char *path)
{
    const char *end = pattern + strlen(pattern);
    while (end > pattern && !strchr("*?]\\/", end[-1]))
        end--;
    return strstr(path, end) != NULL;
}

bool input_covers(const char *pattern, const char *path)
{
    if (!has_plain_end(pattern, path))
        return false;
    if (g_str_has_prefix(pattern, ANYWHERE))
        pattern += strlen(ANYWHERE);
    const char *gap = strstr(pattern, GAP);
    if (!gap)
        return match_along(pattern, path) != NULL;
    g_autofree char *head = g_strndup(pattern, (size_t)(gap - pattern));
    const char *rest = match_along(head, path);
    return rest && *rest && match_along(gap + strlen(GAP), rest + 1);
}
