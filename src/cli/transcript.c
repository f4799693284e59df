#include "cli/transcript.h"

#include <string.h>

#include "base/event.h"
#include "base/string_sets.h"
#include "cli/requests.h"
#include "cli/summary.h"
#include "cli/verdict.h"

#define SUMMARY_WIDTH 100
#define PROJECT_INSIDE "/workspace/"

typedef void Printer(Transcript *transcript, const json_t *message, const json_t *metadata);

static void end_line(Transcript *transcript)
{
    if (transcript->in_line)
        putchar('\n');
    transcript->in_line = false;
}

#define add_line(transcript, ...) (end_line(transcript), print_line(stdout, __VA_ARGS__))

static char *first_line(const char *text)
{
    size_t length = strcspn(text, "\n");
    if (g_utf8_strlen(text, (gssize)length) > SUMMARY_WIDTH)
        length = (size_t)(g_utf8_offset_to_pointer(text, SUMMARY_WIDTH) - text);
    return g_strdup_printf("%.*s%s", (int)length, text,
                           text[length + strspn(text + length, "\n")] ? " ..." : "");
}

static void print_delta(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    const char *text = field(message, "delta");
    if (!json_has_string(message, "item_kind", "message") || !*text)
        return;
    print_text(stdout, text);
    transcript->in_line = !g_str_has_suffix(text, "\n");
}

static void print_completed(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    if (json_has_string(message, "item_kind", "message")) {
        end_line(transcript);
    } else if (json_has_string(message, "item_kind", "tool_call") && metadata) {
        const char *summary = field(metadata, "summary");
        if (g_str_has_prefix(field(message, "tool_kind"), "file") &&
            g_str_has_prefix(summary, PROJECT_INSIDE))
            summary += strlen(PROJECT_INSIDE);
        g_autofree char *line = first_line(summary);
        add_line(transcript, CYAN, "  > %s%s%s", field(metadata, "tool_name"), *line ? ": " : "",
                 line);
    } else if (json_has_string(message, "item_kind", "tool_result") &&
               json_has_string(message, "item_status", "failed")) {
        g_autofree char *line =
            first_line(field(json_array_get(json_object_get(message, "content"), 0), "text"));
        add_line(transcript, DIM, "    failed: %s", line);
    }
}

static void print_retry(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    json_int_t most = json_get_integer(metadata, "max_retries");
    g_autofree char *limit = most ? g_strdup_printf(" of %lld", most) : NULL;
    add_line(transcript, YELLOW, "  The model call failed (%s). Trying again, attempt %lld%s.",
             field(metadata, "error"), json_get_integer(metadata, "attempt"), limit ? limit : "");
}

static void print_state(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    if (transcript->is_history)
        add_line(transcript, DIM, "Workspace %s is %s.", field(metadata, "workspace_name"),
                 field(metadata, "runtime_state"));
    else if (json_has_string(metadata, "runtime_state", "active"))
        add_line(transcript, BOLD, "Workspace %s", field(metadata, "workspace_name"));
}

static void print_prompt(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    end_line(transcript);
    if (json_get_integer(metadata, "turn_number"))
        print_styled(stdout, BOLD, "Message %lld: ", json_get_integer(metadata, "turn_number"));
    print_text(stdout, field(json_array_get(json_object_get(message, "content"), 0), "text"));
    putchar('\n');
}

static void print_ending(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    const char *how = json_get_flag(metadata, "stopped") ? "was stopped" : "ended";
    if (json_get_string(message, "error_message"))
        add_line(transcript, RED, "The turn failed: %s", field(message, "error_message"));
    else
        add_line(transcript, DIM, "The turn %s after %.1f s.", how,
                 (double)json_get_integer(message, "duration_ms") / 1000);
}

static void print_command(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    g_auto(GStrv) argv = json_to_bytes_list(json_object_get(metadata, "argv"));
    g_autofree char *line = argv ? g_strjoinv(" ", argv) : g_strdup("");
    add_line(transcript, CYAN, "$ %s", line);
}

static void print_command_end(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    g_autofree char *output =
        g_strconcat(field(metadata, "stdout"), field(metadata, "stderr"), NULL);
    print_text(stdout, output);
    transcript->in_line = *output && !g_str_has_suffix(output, "\n");
    if (json_is_integer(json_object_get(metadata, "exit_status")))
        add_line(transcript, DIM, "The command ended with status %lld.",
                 json_get_integer(metadata, "exit_status"));
    else
        add_line(transcript, DIM, "The command was cut off.");
}

static void print_step(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    g_auto(GStrv) argv = json_to_bytes_list(json_object_get(metadata, "argv"));
    bool is_script = argv && g_strv_length(argv) == 3 && g_str_equal(argv[1], "-ec");
    g_autofree char *line = argv ? g_strjoinv(" ", argv + (is_script ? 2 : 0)) : g_strdup("");
    if (transcript->is_history)
        print_command(transcript, message, metadata);
    else if (json_get_string(metadata, "role"))
        add_line(transcript, CYAN, "  %s: %s", field(metadata, "role"), line);
}

static void print_step_end(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    json_int_t status = json_get_integer(metadata, "exit_status");
    if (transcript->is_history) {
        print_command_end(transcript, message, metadata);
    } else if (json_get_string(metadata, "role") && status) {
        end_line(transcript);
        print_last_lines(field(metadata, "stdout"));
        add_line(transcript, RED, "    failed with status %lld, after %.1f s", status,
                 (double)json_get_integer(metadata, "duration_ms") / 1000);
    }
}

static void print_heading(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    add_line(transcript, BOLD, "%s", field(metadata, "text"));
}

static void print_check_end(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    print_check(json_object_get(metadata, "check"));
}

static void print_test_end(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    bool has_passed = json_get_flag(metadata, "passed");
    add_line(transcript, has_passed ? GREEN : RED, "The tests %s in the working sandbox.",
             has_passed ? "passed" : "failed");
}

static void print_description(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    end_line(transcript);
    print_text(stdout, field(metadata, "description"));
}

static void print_proposal(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    if (!transcript->has_shown_proposal) {
        add_line(transcript, BOLD,
                 "Proposed environment %.12s. Its checks are off until it is approved:",
                 field(json_object_get(metadata, "environment"), "id"));
        print_description(transcript, message, metadata);
    }
    transcript->has_shown_proposal = false;
}

static void print_capture(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    end_line(transcript);
    print_left_out(stdout, metadata);
}

static void print_warning(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    add_line(transcript, YELLOW, "%s", field(metadata, "text"));
}

static void print_place_in_queue(Transcript *transcript, const json_t *message,
                                 const json_t *metadata)
{
    if (transcript->is_history) {
        print_warning(transcript, message, metadata);
        return;
    }
    end_line(transcript);
    fflush(stdout);
    print_line(stderr, YELLOW, "paddock: %s", field(metadata, "text"));
}

/* A program that is refused tries again, often many times. */
static void print_once(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    if (!transcript->remarks)
        transcript->remarks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_add(transcript->remarks, g_strdup(field(metadata, "text"))) ||
        transcript->is_history)
        add_line(transcript, YELLOW, "%s%s", transcript->is_history ? "" : "    ",
                 field(metadata, "text"));
}

static void print_allowed(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    add_line(transcript, DIM, "%s was allowed.", field(metadata, "host"));
}

static void print_asked(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    end_line(transcript);
    for (size_t i = 0; !i || i < json_array_size(json_object_get(metadata, "questions")); i++)
        print_request(metadata, i);
}

static void print_resolved(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    g_autofree char *answers = joined(json_object_get(metadata, "answers"));
    add_line(transcript, DIM, "Answer: %s%s%s", field(metadata, "behavior"), *answers ? ", " : "",
             answers);
}

static void print_queued(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    add_line(transcript, DIM, "A message was queued.");
}

static void print_attached(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    add_line(transcript, BOLD, "%s began in its own terminal.", field(metadata, "harness"));
}

static void print_aside(Transcript *transcript, const json_t *message, const json_t *metadata)
{
    add_line(transcript, DIM, "%s", field(metadata, "text"));
}

static void print_draft_change(Transcript *transcript, const json_t *message,
                               const json_t *metadata)
{
    const char *verb = strchr(field(metadata, "kind"), '.') + 1;
    json_int_t count = json_get_integer(metadata, verb);
    add_line(transcript, DIM, "Draft %.12s: %s %lld file%s.", field(metadata, "tree"), verb, count,
             plural(count));
    print_left_out(stdout, metadata);
}

#define HISTORY_ONLY true

static const struct {
    EventType type;
    const char *kind;
    Printer *print;
    bool is_history_only;
} printers[] = {
    {EVENT_ITEM_DELTA, NULL, print_delta},
    {EVENT_ITEM_COMPLETED, NULL, print_completed},
    {EVENT_API_RETRY, NULL, print_retry},
    {EVENT_RUNTIME_STATE, NULL, print_state},
    {EVENT_STATUS, "capture", print_capture},
    {EVENT_STATUS, "notice", print_warning},
    {EVENT_STATUS, "sandbox.progress", print_warning},
    {EVENT_STATUS, "room.queued", print_place_in_queue},
    {EVENT_STATUS, "network.refused", print_once},
    {EVENT_STATUS, "network.failed", print_once},
    {EVENT_STATUS, "network.allowed", print_allowed},
    {EVENT_STATUS, "limit.reached", print_once},
    {EVENT_STATUS, "allowance.grown", print_warning},
    {EVENT_STATUS, "budget.waiting", print_warning},
    {EVENT_STATUS, "budget.extended", print_warning},
    {EVENT_STATUS, "policy.blocked", print_once},
    {EVENT_STATUS, "command.started", print_step},
    {EVENT_STATUS, "command.ended", print_step_end},
    {EVENT_STATUS, "environment.proposed", print_proposal},
    {EVENT_STATUS, "environment.shown", print_description},
    {EVENT_STATUS, "check.started", print_heading},
    {EVENT_STATUS, "preview.started", print_heading},
    {EVENT_STATUS, "preview.ready", print_aside},
    {EVENT_STATUS, "preview.updated", print_aside},
    {EVENT_STATUS, "preview.ended", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "test.ended", print_test_end},
    {EVENT_STATUS, "repair.started", print_warning},
    {EVENT_STATUS, "repair.spent", print_warning},
    {EVENT_STATUS, "repair.undecided", print_warning},
    {EVENT_USER_PROMPT, NULL, print_prompt, HISTORY_ONLY},
    {EVENT_TURN_ENDED, NULL, print_ending, HISTORY_ONLY},
    {EVENT_STATUS, "check.ended", print_check_end, HISTORY_ONLY},
    {EVENT_STATUS, "environment.approved", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "repair.asked", print_warning, HISTORY_ONLY},
    {EVENT_STATUS, "repair.declined", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "repair.withdrawn", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "draft.kept", print_draft_change, HISTORY_ONLY},
    {EVENT_STATUS, "draft.dropped", print_draft_change, HISTORY_ONLY},
    {EVENT_STATUS, "draft.applied", print_draft_change, HISTORY_ONLY},
    {EVENT_STATUS, "draft.undone", print_draft_change, HISTORY_ONLY},
    {EVENT_STATUS, "draft.pushed", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "workspace.synced", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "workspace.forked", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "message.queued", print_queued, HISTORY_ONLY},
    {EVENT_STATUS, "room.entered", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "room.left", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "room.yielded", print_aside, HISTORY_ONLY},
    {EVENT_STATUS, "terminal.started", print_attached, HISTORY_ONLY},
    {EVENT_PERMISSION_REQUESTED, NULL, print_asked, HISTORY_ONLY},
    {EVENT_INPUT_REQUESTED, NULL, print_asked, HISTORY_ONLY},
    {EVENT_PERMISSION_RESOLVED, NULL, print_resolved, HISTORY_ONLY},
};

void transcript_print(Transcript *transcript, const json_t *event)
{
    EventType type = event_type(event);
    const json_t *message = event_message(event);
    const json_t *metadata = json_object_get(message, "metadata");
    for (size_t i = 0; i < G_N_ELEMENTS(printers); i++)
        if (printers[i].type == type && (transcript->is_history || !printers[i].is_history_only) &&
            (!printers[i].kind || json_has_string(metadata, "kind", printers[i].kind)))
            printers[i].print(transcript, message, metadata);
    fflush(stdout);
}

void transcript_finish(Transcript *transcript)
{
    end_line(transcript);
    g_clear_pointer(&transcript->remarks, g_hash_table_unref);
}
