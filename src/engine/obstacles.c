#include "engine/obstacles.h"

#include <string.h>

/* Node ends itself, short of the limit from which its heap was sized. */
#define HEAP_EXHAUSTED "JavaScript heap out of memory"
/* Tools complain of these on their way to failing for another reason. In a line it must be a word
 * of its own, since packages and tests have such names too. */
#define TELEMETRY "telemetry|analytics|metrics|sentry|posthog"
#define TELEMETRY_HOST TELEMETRY "|scarf\\.sh|segment\\.(io|com)"
#define TELEMETRY_LINE ".*(?<![\\w/@.-])(" TELEMETRY ")(?![\\w/@=-]|\\.\\w)"
#define COLOUR "\x1b\\[[0-9;]*m"

static json_t *obstacle(const char *cause, json_t *text)
{
    return json_pack("{ss so}", "cause", cause, "text", text);
}

static bool names_host(const char *output, const char *host)
{
    if (!*host || g_regex_match_simple(TELEMETRY_HOST, host, G_REGEX_CASELESS, 0))
        return false;
    g_autofree char *quoted = g_regex_escape_string(host, -1);
    g_autofree char *pattern = g_strdup_printf(
        "^(?!" TELEMETRY_LINE ").*((?<![\\w.-])|" COLOUR ")%s(?![\\w-]|\\.\\w)", quoted);
    return g_regex_match_simple(pattern, output, G_REGEX_CASELESS | G_REGEX_MULTILINE, 0);
}

static json_t *find_in_remarks(const json_t *remarks, const Outcome *outcome, const char *output)
{
    for (size_t i = 0; i < json_array_size(remarks); i++) {
        json_t *remark = json_object_get(event_message(json_array_get(remarks, i)), "metadata");
        const char *host = json_get_string(remark, "host");
        if (outcome->limit && json_has_string(remark, "limit", outcome->limit))
            return obstacle(outcome->limit, json_incref(json_object_get(remark, "text")));
        if (!outcome->limit && host && names_host(output, host))
            return obstacle("host", json_incref(json_object_get(remark, "text")));
    }
    return NULL;
}

/* Only one that the approved command itself names, and on the PATH: a script's is the draft's. */
static json_t *find_missing_program(const StepSpec *step, const char *output)
{
    g_autoptr(GRegex) complaint =
        g_regex_new("^sh: (?:(?:line )?\\d+: )?([\\w.+-]+): (?:command )?not found$",
                    G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *program =
        g_regex_match(complaint, output, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    g_auto(GStrv) words = g_strsplit_set(step->command, " \t\n;&|()", -1);
    if (!program || !g_strv_contains((const char *const *)words, program))
        return NULL;
    return obstacle("program", json_sprintf("The sandbox has no `%s`. Install it on this machine "
                                            "or in the image, or have the setup install it.",
                                            program));
}

json_t *obstacle_find(const StepSpec *step, const Outcome *outcome, const char *output,
                      const json_t *remarks)
{
    if (g_strcmp0(outcome->limit, "output") == 0) {
        g_autofree char *size = size_text(step->output_max);
        return obstacle("output",
                        json_sprintf("It printed more than %s, and was ended. The limit is "
                                     "`check_output` under [limits] in " SETTINGS_FILE ".",
                                     size));
    }
    json_t *noted = find_in_remarks(remarks, outcome, output);
    if (noted)
        return noted;
    if (outcome->timed_out)
        return obstacle(
            "timeout",
            json_sprintf(
                "It took more than the %u seconds of %s.", step->seconds,
                g_str_equal(step->role, "setup") ? "`setup` under [limits] in " SETTINGS_FILE
                : g_str_equal(step->role, "service")
                    ? "`service` under [limits] in " SETTINGS_FILE
                    : "the environment's time limit, which `paddock env set --timeout` raises"));
    if (outcome->limit || strstr(output, HEAP_EXHAUSTED))
        return obstacle(outcome->limit ? outcome->limit : "memory",
                        json_sprintf("It ran out of %1$s. --%1$s raises the limit.",
                                     outcome->limit ? outcome->limit : "memory"));
    return outcome->status == STATUS_NOT_FOUND ? find_missing_program(step, output) : NULL;
}
