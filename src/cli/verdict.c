#include "cli/verdict.h"

#include "cli/command.h"

#define LINES_SHOWN 25
#define FILES_SHOWN 12

void print_last_lines(const char *text)
{
    g_autoptr(GRegex) colours = g_regex_new("\x1b\\[[0-9;]*[mK]|\r(?=\n)", 0, 0, NULL);
    g_autofree char *output = g_regex_replace_literal(colours, text, -1, 0, "", 0, NULL);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(output), "\n", -1);
    guint count = g_strv_length(lines), first = count - MIN(count, LINES_SHOWN);
    if (first)
        print_line(stdout, DIM, "    (the last %d lines)", LINES_SHOWN);
    for (guint i = first; i < count; i++) {
        fputs(*lines[i] ? "    " : "", stdout);
        print_text(stdout, lines[i]);
        putchar('\n');
    }
}

static void print_decisive(const json_t *check)
{
    const json_t *files = json_object_get(check, "decisive_files");
    json_int_t count = json_get_integer(check, "decisive_count");
    if (!count)
        return;
    print_line(stdout, YELLOW, "The draft changes files that decide what the checks do:");
    for (size_t i = 0; i < MIN(json_array_size(files), FILES_SHOWN); i++) {
        const json_t *file = json_array_get(files, i);
        print_line(stdout, PLAIN, "  %-9s%s (%s)", field(file, "status"), field(file, "path"),
                   field(file, "why"));
    }
    if (count > FILES_SHOWN)
        printf("  and %lld more; `paddock receipt` lists them\n", count - FILES_SHOWN);
}

void print_check(const json_t *check)
{
    if (!json_is_object(check))
        return;
    const json_t *steps = json_object_get(check, "steps");
    const json_t *last = json_array_get(steps, json_array_size(steps) - 1);
    int status = status_of_check(check);
    print_styled(stdout, BOLD, "Check: ");
    print_styled(stdout,
                 status == EXIT_SUCCESS   ? GREEN
                 : status == EXIT_FAILURE ? RED
                                          : YELLOW,
                 "%s", field(check, "result"));
    if (json_get_string(check, "stale_because")) {
        print_line(stdout, PLAIN, ". The %s has changed since it ran.",
                   field(check, "stale_because"));
        return;
    }
    if (status == EXIT_FAILURE)
        print_styled(stdout, PLAIN, ", at `%s`", field(last, "command"));
    else if (status == EXIT_INCONCLUSIVE)
        print_styled(stdout, PLAIN, ". %s", field(json_object_get(check, "obstacle"), "text"));
    putchar('\n');
    print_decisive(check);
}

int status_of_check(const json_t *check)
{
    if (json_has_string(check, "result", "passed"))
        return EXIT_SUCCESS;
    return json_has_string(check, "result", "failed") ? EXIT_FAILURE : EXIT_INCONCLUSIVE;
}
