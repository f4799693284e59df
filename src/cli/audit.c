#include <stdio.h>

#include "cli/actions.h"
#include "cli/columns.h"

/* Ids and commits are cut, and are whole in the JSON. */
#define ID_SHOWN 12

static json_t *in_words(json_t *details)
{
    g_autoptr(GString) words = g_string_new(NULL);
    const char *name;
    const json_t *value;
    json_object_foreach (details, name, value) {
        g_autofree char *line = json_is_string(value) ? NULL : json_to_line(value);
        const char *text = line ? line : json_string_value(value);
        bool is_id = g_regex_match_simple("^[0-9a-f-]{32,}\\z", text, 0, 0);
        if (!json_is_null(value))
            g_string_append_printf(words, "%s%s=%.*s", words->len ? " " : "", name,
                                   is_id ? ID_SHOWN : G_MAXINT, text);
    }
    return json_text(words->str);
}

static void print_page(const json_t *page)
{
    g_autoptr(json_t) entries = json_deep_copy(json_object_get(page, "entries"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        json_object_set_new(entry, "details", in_words(json_object_get(entry, "details")));
    }
    print_table(entries, (const Column[]){{"TIME (UTC)", "created_at"},
                                          {"USER", "user"},
                                          {"ACTION", "action"},
                                          {"DETAILS", "details"},
                                          {0}});
    if (json_get_integer(page, "next_cursor"))
        fprintf(stderr, "For older entries, add --cursor %lld\n",
                json_get_integer(page, "next_cursor"));
}

int run_audit(Invocation *invocation, GError **error)
{
    static const Action actions[] = {{"", "", "audit.list", print_page}, {0}};
    return actions_run(invocation, actions, error);
}
