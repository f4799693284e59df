#include "cli/summary.h"

#include <unistd.h>

#include "base/event.h"
#include "client/tty.h"

#define FILES_SHOWN 40
#define LEFT_OUT_SHOWN 12

void print_preparing(void)
{
    if (!isatty(STDERR_FILENO))
        return;
    print_line(stderr, DIM, "Preparing the sandbox. A large project takes a while the first time.");
}

static Style style_of(const json_t *file)
{
    if (json_has_string(file, "status", "added"))
        return GREEN;
    return json_has_string(file, "status", "deleted") ? RED : YELLOW;
}

void print_files(const json_t *files)
{
    for (size_t i = 0; i < json_array_size(files) && i < FILES_SHOWN; i++) {
        const json_t *file = json_array_get(files, i);
        const char *old = field(file, "old_path");
        print_styled(stdout, style_of(file), "  %-9s", field(file, "status"));
        print_line(stdout, PLAIN, "%s%s%s", old, *old ? " -> " : "", field(file, "path"));
    }
    if (json_array_size(files) > FILES_SHOWN)
        printf("  and %zu more; --json lists them all\n", json_array_size(files) - FILES_SHOWN);
}

void print_missing_work(FILE *out, const json_t *status)
{
    const json_t *sessions = json_object_get(status, "sessions");
    bool is_running = false;
    for (size_t i = 0; i < json_array_size(sessions); i++)
        is_running |= json_get_flag(json_array_get(sessions, i), "running");
    if (is_running)
        print_line(
            out, YELLOW,
            "An agent is still at work. What it changes joins the draft when its turn ends.");
    else if (json_get_flag(status, "unkept_turn"))
        print_line(out, YELLOW,
                   "A turn was cut short before its work was kept. `paddock keep %s` adds it to "
                   "the draft.",
                   field(status, "workspace_name"));
}

void print_draft(const json_t *status)
{
    const json_t *draft = json_object_get(status, "draft");
    const json_t *files = json_object_get(draft, "files");
    size_t count = json_array_size(files);
    print_styled(stdout, BOLD, "Draft:");
    if (count)
        printf(" %zu file%s%s\n", count, plural((json_int_t)count),
               json_has_string(status, "draft_state", "pushed") ? ", pushed"
               : json_get_flag(draft, "applied")                ? ", applied"
                                                                : "");
    else
        puts(" no changes");
    print_files(files);
    print_host_warning(stdout, files);
    print_missing_work(stdout, status);
}

void print_left_out(FILE *out, const json_t *report)
{
    const json_t *items = json_object_get(report, "left_out");
    size_t count = MAX(json_array_size(items), (size_t)json_get_integer(report, "left_out_count"));
    for (size_t i = 0; i < json_array_size(items) && i < LEFT_OUT_SHOWN; i++) {
        const json_t *item = json_array_get(items, i);
        print_line(out, DIM, "Left out %s (%s)", field(item, "path"), field(item, "reason"));
    }
    if (count > LEFT_OUT_SHOWN)
        fprintf(out, "Left out %zu more\n", count - LEFT_OUT_SHOWN);
}

void print_host_warning(FILE *out, const json_t *files)
{
    bool has_begun = false;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        if (!json_get_string(file, "runs_on_host"))
            continue;
        if (!has_begun)
            print_line(out, YELLOW,
                       "Read these with care. Once applied, they can run outside the sandbox:");
        has_begun = true;
        print_line(out, PLAIN, "  %s (%s)", field(file, "path"), field(file, "runs_on_host"));
    }
}

char *age_of(const char *timestamp)
{
    static const struct {
        GTimeSpan span;
        char letter;
    } units[] = {{G_TIME_SPAN_DAY, 'd'},
                 {G_TIME_SPAN_HOUR, 'h'},
                 {G_TIME_SPAN_MINUTE, 'm'},
                 {G_TIME_SPAN_SECOND, 's'}};
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(timestamp, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    GTimeSpan age = then ? MAX(g_date_time_difference(now, then), 0) : 0;
    size_t unit = 0;
    while (unit + 1 < G_N_ELEMENTS(units) && age < units[unit].span)
        unit++;
    return g_strdup_printf("%ld%c", age / units[unit].span, units[unit].letter);
}

char *joined(const json_t *list)
{
    g_auto(GStrv) items = json_to_bytes_list(list);
    return items ? g_strjoinv(", ", items) : g_strdup("");
}

void print_remark(const json_t *event)
{
    const char *text = json_get_string(json_object_get(event_message(event), "metadata"), "text");
    if (!text)
        return;
    print_styled(stderr, YELLOW, "paddock: %s", text);
    fputs(tty_is_raw() && isatty(STDERR_FILENO) ? "\r\n" : "\n", stderr);
}

bool print_if_delayed(void *data, const json_t *event, GError **error)
{
    const json_t *metadata = json_object_get(event_message(event), "metadata");
    if (json_has_string(metadata, "kind", "room.queued") ||
        json_has_string(metadata, "kind", "sandbox.progress"))
        print_remark(event);
    return true;
}

void print_progress(const char *bytes, size_t size)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    append_printable(safe, bytes, size, "\n\r\t");
    fputs(safe->str, stderr);
}
