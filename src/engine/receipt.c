#include "engine/receipt.h"

#include <string.h>

#include "engine/evidence.h"

static char *longer_than_backticks(const char *text, size_t least)
{
    size_t longest = 0;
    for (; (text = strchr(text, '`')); text += strspn(text, "`"))
        longest = MAX(longest, strspn(text, "`"));
    return g_strnfill(MAX(longest + 1, least), '`');
}

/* With U+FFFD for any control code, line separator or change of direction. */
static char *plain(const char *text, const char *kept)
{
    GString *out = g_string_new(NULL);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        bool is_text = g_unichar_isprint(c) && c != 0x2028 && c != 0x2029;
        g_string_append_unichar(out, is_text || strchr(kept, *at) ? c : 0xfffd);
    }
    return g_string_free(out, FALSE);
}

/* Nothing is left out, or a name could read as another. */
static char *one_line(const char *text)
{
    g_autoptr(GString) line = g_string_new(text);
    g_string_replace(line, "\n", " \\n ", 0);
    return plain(line->str, "\t");
}

static void span(GString *out, const char *text)
{
    g_autofree char *line = one_line(text), *fence = longer_than_backticks(line, 1);
    const char *pad = strchr(line, '`') ? " " : "";
    g_string_append_printf(out, "%1$s%2$s%3$s%2$s%1$s", fence, pad, line);
}

/* `text` as a block, between fences that nothing in it can close. */
static void markdown_block(GString *out, const char *text)
{
    g_autoptr(GRegex) colours = g_regex_new("\x1b\\[[0-9;]*[mK]|\r(?=\n)", 0, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(colours, text, -1, 0, "", 0, NULL);
    g_autofree char *lines = g_strchomp(plain(bare, "\n\t")),
                    *fence = longer_than_backticks(lines, 3);
    g_string_append_printf(out, "%1$stext\n%2$s\n%1$s\n", fence, lines);
}

static void add_outcome(GString *out, const json_t *step)
{
    g_string_append_printf(out, "status %lld, %.1f s", json_get_integer(step, "exit_status"),
                           (double)json_get_integer(step, "duration_ms") / 1000);
}

static void add_step(GString *out, const json_t *step)
{
    g_string_append_printf(out, "- %s ", json_get_string(step, "role"));
    span(out, json_get_string(step, "command"));
    g_string_append(out, ": ");
    add_outcome(out, step);
    g_string_append_c(out, '\n');
}

static void add_fact(GString *out, const char *name, const char *value, const char *remark)
{
    if (!value)
        return;
    g_string_append_printf(out, "- %s: ", name);
    span(out, value);
    g_string_append_printf(out, "%s\n", remark);
}

static void add_facts(GString *out, const json_t *record)
{
    static const char *const lists[][2] = {
        {"includes", "Included file"}, {"mounts", "Mounted folder"}, {"env", "Given variable"}};
    const json_t *prepared = json_object_get(record, "prepared");
    add_fact(out, "Tree", json_get_string(record, "tree"), "");
    add_fact(out, "Base", json_get_string(record, "base_commit"), "");
    add_fact(out, "Environment", json_get_string(json_object_get(record, "environment"), "id"),
             !json_is_object(prepared)           ? ""
             : json_get_flag(prepared, "reused") ? ", prepared earlier"
                                                 : ", prepared for this check");
    add_fact(out, "Image", json_get_string(json_object_get(record, "image"), "name"), "");
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_auto(GStrv) items = json_to_bytes_list(json_object_get(record, lists[i][0]));
        for (char **item = items; item && *item; item++) {
            g_autofree char *text = g_utf8_make_valid(*item, -1);
            add_fact(out, lists[i][1], text, "");
        }
    }
    add_fact(out, "Check", json_get_string(record, "check_id"), "");
    add_fact(out, "Started", json_get_string(record, "started_at"), "");
}

static void add_commands(GString *out, const json_t *record)
{
    const json_t *steps = json_object_get(record, "steps");
    const json_t *checks = json_object_get(json_object_get(record, "environment"), "checks");
    size_t ran = 0;
    g_string_append(out, "\nCommands, in a clean sandbox:\n\n");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        add_step(out, json_array_get(steps, i));
        ran += json_has_string(json_array_get(steps, i), "role", "check");
    }
    for (; ran < json_array_size(checks); ran++) {
        g_string_append(out, "- check ");
        span(out, json_string_value(json_array_get(checks, ran)));
        g_string_append(out, ": no result\n");
    }
}

static void add_decisive(GString *out, const json_t *record)
{
    const json_t *files = json_object_get(record, "decisive_files");
    json_int_t more =
        json_get_integer(record, "decisive_count") - (json_int_t)json_array_size(files);
    if (json_array_size(files))
        g_string_append(out, "\nChanged files that decide what the checks do:\n\n");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        g_autofree char *why = g_strdup_printf(" (%s)", json_get_string(file, "why"));
        add_fact(out, json_get_string(file, "status"), json_get_string(file, "path"), why);
    }
    if (more)
        g_string_append_printf(out, "- and %lld more\n", more);
}

char *receipt_markdown(const json_t *record, bool shows_output)
{
    GString *out = g_string_new(NULL);
    const char *obstacle = json_get_string(json_object_get(record, "obstacle"), "text");
    const json_t *failed = evidence_failed_step(json_object_get(record, "steps"));
    g_string_printf(out, "### Paddock check: %s\n\n", json_get_string(record, "result"));
    if (json_get_string(record, "stale_because"))
        g_string_append_printf(
            out, "The %s has changed since this check, whose result was: %s.\n\n",
            json_get_string(record, "stale_because"), json_get_string(record, "result_then"));
    if (obstacle) {
        markdown_block(out, obstacle);
        g_string_append_c(out, '\n');
    }
    add_facts(out, record);
    add_commands(out, record);
    add_decisive(out, record);
    if (failed && shows_output && json_get_integer(failed, "output_bytes")) {
        g_string_append(out, "\nOutput of the command that failed:\n\n");
        markdown_block(out, json_get_string(failed, "output"));
    }
    return g_string_free(out, FALSE);
}

char *receipt_trailers(const json_t *record)
{
    if (!json_has_string(record, "result", RESULT_PASSED))
        return g_strdup_printf("Paddock-Check: unchecked (%s)\n",
                               json_is_object(record) ? json_get_string(record, "result")
                                                      : "no check");
    GString *out = g_string_new(NULL);
    g_string_printf(out, "Paddock-Check: passed tree=%s environment=%s check=%s\n",
                    json_get_string(record, "tree"),
                    json_get_string(json_object_get(record, "environment"), "id"),
                    json_get_string(record, "check_id"));
    const json_t *steps = json_object_get(record, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        if (!json_has_string(step, "role", "check"))
            continue;
        g_autofree char *line = one_line(json_get_string(step, "command"));
        g_string_append_printf(out, "Paddock-Command: %s (", line);
        add_outcome(out, step);
        g_string_append(out, ")\n");
    }
    if (json_get_integer(record, "decisive_count"))
        g_string_append_printf(out, "Paddock-Decisive-Files: %lld\n",
                               json_get_integer(record, "decisive_count"));
    return g_string_free(out, FALSE);
}

char *receipt_steps(const json_t *steps)
{
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(steps); i++)
        add_step(out, json_array_get(steps, i));
    const json_t *last = json_array_get(steps, json_array_size(steps) - 1);
    const char *obstacle = json_get_string(json_object_get(last, "obstacle"), "text");
    if (json_get_integer(last, "output_bytes"))
        markdown_block(g_string_append(out, "\nThe last one printed:\n"),
                       json_get_string(last, "output"));
    if (obstacle)
        g_string_append_printf(out, "\n%s\n", obstacle);
    return g_string_free(out, FALSE);
}
