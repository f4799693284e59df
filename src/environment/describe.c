/* Every line starts with words or a sign of ours, so that no text can pass for another line. */
#include <string.h>

#include "environment/environment.h"

static const char *text_at(const json_t *list, size_t index)
{
    return json_string_value(json_array_get(list, index));
}

static void add_command(GString *text, const char *command, const json_t *environment)
{
    g_auto(GStrv) lines = g_strsplit(command, "\n", -1);
    for (char **line = lines; *line; line++)
        g_string_append_printf(text, "  %c %s\n", line == lines ? '$' : '>', *line);
    const char *reason = json_get_string(json_object_get(environment, "reasons"), command);
    if (reason)
        g_string_append_printf(text, "    why: %s\n", reason);
}

static void add_commands(GString *text, const char *title, const json_t *environment,
                         const char *member)
{
    const json_t *commands = json_object_get(environment, member);
    if (json_array_size(commands))
        g_string_append_printf(text, "%s:\n", title);
    for (size_t i = 0; i < json_array_size(commands); i++)
        add_command(text, text_at(commands, i), environment);
}

/* On one line. An item that could be taken for two is quoted. */
static void add_words(GString *text, const char *title, const json_t *words)
{
    if (!json_array_size(words))
        return;
    g_string_append_printf(text, "%s:", title);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = text_at(words, i);
        g_autofree char *shown = strpbrk(word, " '\"") ? g_shell_quote(word) : g_strdup(word);
        g_string_append_printf(text, " %s", shown);
    }
    g_string_append_c(text, '\n');
}

static void add_services(GString *text, const json_t *environment)
{
    const json_t *services = json_object_get(environment, "services");
    for (size_t i = 0; i < json_array_size(services); i++) {
        const json_t *service = json_array_get(services, i);
        const char *name = json_get_string(service, "name");
        g_string_append_printf(text, "Service %s:\n", name);
        add_command(text, json_get_string(service, "command"), environment);
        g_string_append_printf(text, "Service %s is ready when this succeeds:\n", name);
        add_command(text, json_get_string(service, "ready"), NULL);
    }
}

char *environment_describe(const json_t *environment)
{
    GString *text = g_string_new(NULL);
    const char *folder = json_get_string(environment, "folder");
    const json_t *inputs = json_object_get(environment, "inputs");
    json_int_t timeout = json_get_integer(environment, "timeout");
    if (folder && *folder)
        g_string_append_printf(text, "Folder: %s\n", folder);
    add_commands(text, "Setup", environment, "setup");
    add_words(text, "Inputs", inputs);
    if (json_array_size(json_object_get(environment, "setup")) && !json_array_size(inputs))
        g_string_append(text, "Inputs: the whole tree, so any change runs the setup again\n");
    add_services(text, environment);
    add_commands(text, "Checks", environment, "checks");
    if (timeout)
        g_string_append_printf(text, "Timeout: %" JSON_INTEGER_FORMAT " s for each check\n",
                               timeout);
    add_words(text, "Hosts", json_object_get(environment, "hosts"));
    add_words(text, "Variables", json_object_get(environment, "variables"));
    return g_string_free(text, FALSE);
}
