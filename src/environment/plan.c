#include "environment/plan.h"

#include "environment/inputs.h"
#include "environment/members.h"

/* Version managers read these, whatever the language. */
#define TOOL_VERSIONS ".tool-versions"

Plan plan_new(Place start)
{
    return (Plan){start, json_array(), json_array(), json_object(), string_set_new()};
}

void plan_clear(Plan *plan)
{
    json_decref(plan->setup);
    json_decref(plan->checks);
    json_decref(plan->reasons);
    g_hash_table_unref(plan->inputs);
}

static void add_once(json_t *list, json_t *command)
{
    if (!json_list_has(list, json_string_value(command)))
        json_array_append(list, command);
}

static void add_command(Plan *plan, json_t *list, Place place, const char *command,
                        const char *reason)
{
    /* `sh -e` goes on after a failure before &&, so a script's cd stands alone. */
    if (!place_is(place, plan->start))
        command =
            place_format(place, "cd %s%s%s", place_quote(place, place_way(plan->start, place)),
                         strchr(command, '\n') ? "\n" : " && ", command);
    g_autoptr(json_t) text = json_text(command);
    add_once(list, text);
    json_object_set_new(plan->reasons, json_string_value(text), json_text(reason));
}

void plan_setup(Plan *plan, Place place, const char *command, const char *reason)
{
    add_command(plan, plan->setup, place, command, reason);
}

void plan_check(Plan *plan, Place place, const char *command, const char *reason)
{
    add_command(plan, plan->checks, place, command, reason);
}

void plan_inputs(Plan *plan, const char *patterns)
{
    g_auto(GStrv) list = g_strsplit(patterns, " ", -1);
    for (char **pattern = list; *pattern; pattern++)
        g_hash_table_add(plan->inputs, g_strdup(*pattern));
}

void plan_input_path(Plan *plan, Place place, const char *name)
{
    const char *path = place_path(place, name);
    if (path && *path && text_is_showable(path))
        g_hash_table_add(plan->inputs, input_for_path(path));
    else
        plan->needs_tree = true;
}

void plan_add(Plan *plan, const Plan *other)
{
    for (size_t i = 0; i < json_array_size(other->setup); i++)
        add_once(plan->setup, json_array_get(other->setup, i));
    for (size_t i = 0; i < json_array_size(other->checks); i++)
        add_once(plan->checks, json_array_get(other->checks, i));
    json_object_update(plan->reasons, other->reasons);
    string_set_add_all(plan->inputs, other->inputs);
    plan->needs_tree |= other->needs_tree;
}

json_t *plan_input_list(const Plan *plan)
{
    if (plan->needs_tree)
        return json_array();
    g_autoptr(json_t) list = json_pack("[s]", TOOL_VERSIONS);
    g_autoptr(GPtrArray) patterns = string_set_sorted(plan->inputs);
    for (guint i = 0; i < patterns->len; i++)
        json_array_append_new(list, json_string(patterns->pdata[i]));
    /* If there are too many to list, the whole tree is still right. */
    json_t *normal = member_list("inputs", list, "", NULL);
    return normal ? normal : json_array();
}

json_t *plan_members(const Plan *plan)
{
    return json_pack("{sosOsosOsO}", "folder", json_bytes(plan->start.folder), "setup", plan->setup,
                     "inputs", json_array_size(plan->setup) ? plan_input_list(plan) : json_array(),
                     "checks", plan->checks, "reasons", plan->reasons);
}
