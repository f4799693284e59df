#include "policy/presets.h"

#include "base/settings.h"
#include "base/string_sets.h"

extern const char *const data_presets[];

static char *title_of(const char *item)
{
    return *item == '[' ? g_strndup(item + 1, strlen(item) - 2) : NULL;
}

static char **all_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const char *const *item = data_presets; *item; item++) {
        g_autofree char *title = title_of(*item);
        if (title)
            g_strv_builder_add(names, title);
    }
    return g_strv_builder_end(names);
}

char **presets_choose(const char *setting, GError **error)
{
    g_auto(GStrv) all = all_names();
    g_autofree char *lower = g_ascii_strdown(setting, -1);
    if (g_str_equal(lower, "all"))
        return g_steal_pointer(&all);
    g_auto(GStrv) chosen = settings_list(g_str_equal(lower, "none") ? NULL : lower);
    for (char **name = chosen; *name; name++) {
        if (g_strv_contains((const char *const *)all, *name))
            continue;
        g_autofree char *known = g_strjoinv(", ", all);
        fail(error, ERROR_FAILED,
             "there is no preset called \"%s\". Write all, none, or some of: %s", *name, known);
        return NULL;
    }
    return g_steal_pointer(&chosen);
}

void presets_add_hosts(const char *const *names, HostRules *rules)
{
    bool is_chosen = false;
    for (const char *const *item = data_presets; *item; item++) {
        g_autofree char *title = title_of(*item);
        HostRule rule = {0};
        g_strlcpy(rule.name, *item, sizeof rule.name);
        if (title)
            is_chosen = g_strv_contains(names, title);
        else if (is_chosen)
            g_array_append_val(rules->allowed, rule);
    }
}
