#include "engine/step.h"

#include <signal.h>

#include "engine/command.h"
#include "engine/obstacles.h"
#include "wire/scope.h"

#define OUTPUT_SHOWN 600

static bool run_quietly(const Box *box, const StepSpec *step, const Wait *wait, Outcome *outcome,
                        GError **error)
{
    g_autofree char *folder = step->folder ? g_build_filename(box->project, step->folder, NULL)
                                           : g_strdup(box->directory);
    ProcessSpec spec = {folder, step->argv ? step->argv : STRV("sh", "-ec", step->command),
                        (const char *const *)box->environment, .merges_output = true};
    g_autoptr(Process) process = process_start(box->sandbox, &spec, error);
    if (!process)
        return false;
    close_fd(&process->input);
    char chunk[64 << 10];
    ssize_t got;
    /* A command that never stops printing must still meet its deadline, and a cancel. */
    while (!outcome->limit && io_wait(process->output, POLLIN, wait) && wait_timeout(wait) &&
           (got = io_read(process->output, chunk, sizeof chunk, wait)) > 0) {
        excerpt_add(&outcome->output, chunk, (size_t)got);
        if (step->output_max && outcome->output.total > step->output_max)
            outcome->limit = "output";
    }
    g_autoptr(GError) cause = NULL;
    if (!outcome->limit && wait_timeout(wait) &&
        process_wait(process, wait, &outcome->status, &cause))
        return true;
    if (cause && !error_is(cause, ERROR_TIMED_OUT))
        return fail_with(error, &cause);
    outcome->timed_out = !outcome->limit;
    outcome->status = outcome->limit ? 128 + SIGKILL : STATUS_TIMED_OUT;
    return true;
}

json_t *step_run(Box *box, const StepSpec *step, const Wait *wait, GError **error)
{
    Wait limit = wait_within(wait, step->seconds * (gint64)1000);
    JournalReader *journal = journal_read(box->journal);
    LimitsReached before = ward_record(box->ward);
    Outcome outcome = {0};
    CommandEntry entry = command_log_start(box->engine->store, box->gate->spender.workspace_id,
                                           STRV("sh", "-ec", step->command), step->role, NULL);
    bool ran = run_quietly(box, step, &limit, &outcome, error);
    command_note_limits(before, ward_check(box->ward), &outcome);
    gint64 duration = now_ms() - entry.started;
    command_log_end(&entry, &outcome, ran);
    g_autoptr(json_t) remarks = journal_take(journal);
    journal_reader_free(journal);
    if (!ran)
        return NULL;
    g_autofree char *output = excerpt_text(&outcome.output);
    return json_pack("{ss so si sI ss sI so?}", "role", step->role, "command",
                     json_text(step->command), "exit_status", outcome.status, "duration_ms",
                     (json_int_t)duration, "output", output, "output_bytes",
                     (json_int_t)outcome.output.total, "obstacle",
                     outcome.status ? obstacle_find(step, &outcome, output, remarks) : NULL);
}

static char *explain(const json_t *result)
{
    g_autofree char *output = g_strstrip(g_strdup(json_get_string(result, "output")));
    const char *obstacle = json_get_string(json_object_get(result, "obstacle"), "text");
    g_autofree char *command =
        g_utf8_substring(json_get_string(result, "command"), 0,
                         MIN(200, g_utf8_strlen(json_get_string(result, "command"), -1)));
    GString *text = g_string_new(NULL);
    g_string_printf(
        text, "the %s command `%s` ended with status %lld%s%s", json_get_string(result, "role"),
        command, json_get_integer(result, "exit_status"), *output ? ": " : "",
        g_utf8_offset_to_pointer(output, MAX(g_utf8_strlen(output, -1) - OUTPUT_SHOWN, 0)));
    g_string_replace(text, "\n", " | ", 0);
    if (obstacle)
        g_string_append_printf(text, " (%s)", obstacle);
    return g_string_free(text, FALSE);
}

bool step_require(json_t *result, json_t *results, GError **error)
{
    json_array_append(results, result);
    if (!result || step_passed(result))
        return result != NULL;
    g_autofree char *why = explain(result);
    return fail(error, ERROR_CONFLICT, "%s", why);
}
