#include "policy/names.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#include "wire/tree.h"

extern const char *const data_credentials[];
extern const char *const data_decisive[];
extern const char *const data_disposable[];
extern const char *const data_runs_on_host[];

static size_t count_slashes(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '/';
    return count;
}

static bool matches(const char *pattern, const char *item, int flags)
{
    if (*pattern == '/')
        return fnmatch(pattern + 1, item, flags | FNM_PATHNAME) == 0;
    if (g_str_has_suffix(pattern, "/") != g_str_has_suffix(item, "/"))
        return false;
    for (size_t have = count_slashes(item), want = count_slashes(pattern); have > want; have--)
        item = strchr(item, '/') + 1;
    return fnmatch(pattern, item, flags | FNM_PATHNAME) == 0;
}

/* The title under which `item` is listed, "" if there are no titles, or NULL. */
static const char *look_up(const char *const *list, const char *item, int flags)
{
    const char *title = "", *found = NULL;
    for (; *list; list++) {
        if (**list == '[')
            title = *list;
        else if (**list == '!' && found && matches(*list + 1, item, flags))
            found = NULL;
        else if (**list != '!' && !found && matches(*list, item, flags))
            found = title;
    }
    return found;
}

/* The same for `path` or any folder above it. */
static const char *look_along(const char *const *list, const char *path)
{
    const char *found = look_up(list, path, FNM_CASEFOLD);
    for (const char *slash = path; !found && (slash = strchr(slash, '/')); slash++) {
        g_autofree char *folder = g_strndup(path, (size_t)(slash - path) + 1);
        found = look_up(list, folder, FNM_CASEFOLD);
    }
    return found;
}

bool name_is_credential(const char *item)
{
    return look_up(data_credentials, item, FNM_CASEFOLD) != NULL;
}

bool name_leads_to_credential(const char *path)
{
    return look_along(data_credentials, path) != NULL;
}

bool name_is_disposable(const char *item)
{
    return look_up(data_disposable, item, 0) != NULL;
}

static char *title_of(const char *const *list, const char *path)
{
    /* A link with the name of such a folder could stand for anything. */
    g_autofree char *as_folder = g_strconcat(path, "/", NULL);
    const char *title = look_up(list, path, FNM_CASEFOLD);
    if (!title)
        title = look_along(list, as_folder);
    return title ? g_strdelimit(g_strndup(title + 1, strlen(title) - 2), "-", ' ') : NULL;
}

char *name_runs_on_host(const char *path)
{
    return title_of(data_runs_on_host, path);
}

char *name_decides_checks(const char *path)
{
    return title_of(data_decisive, path);
}

bool name_fits_draft(const char *path)
{
    return path_is_plain(path) && !path_has_git(path);
}

bool name_matches(const char *pattern, const char *item)
{
    return matches(pattern, item, 0);
}
