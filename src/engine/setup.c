#include "engine/setup.h"

#include <signal.h>

#include "base/ids.h"
#include "engine/choices.h"
#include "engine/command.h"
#include "wire/scope.h"

#define OUTPUT_SHOWN 600

static bool run_quietly(const Box *box, const char *const *argv, const Wait *wait, Outcome *outcome,
                        GError **error)
{
    ProcessSpec spec = {box->directory, argv, (const char *const *)box->environment,
                        .merges_output = true};
    g_autoptr(Process) process = process_start(box->sandbox, &spec, error);
    if (!process)
        return false;
    close_fd(&process->input);
    char chunk[16 << 10];
    ssize_t got = -1;
    while (io_wait(process->output, POLLIN, wait) && wait_timeout(wait) &&
           (got = io_read(process->output, chunk, sizeof chunk, wait)) > 0)
        excerpt_add(&outcome->output, chunk, (size_t)got);
    g_autoptr(GError) cause = NULL;
    if (wait_timeout(wait) && process_wait(process, wait, &outcome->status, &cause))
        return true;
    outcome->timed_out = !cause || error_is(cause, ERROR_TIMED_OUT);
    outcome->status = STATUS_TIMED_OUT;
    return outcome->timed_out || fail_with(error, &cause);
}

/* On one line: its last words, and what the sandbox was refused meanwhile. */
static char *explanation(const Outcome *outcome, JournalReader *journal)
{
    g_autofree char *output = g_strstrip(excerpt_text(&outcome->output));
    glong length = g_utf8_strlen(output, -1);
    GString *text = g_string_new(*output ? ": " : "");
    g_string_append(text, g_utf8_offset_to_pointer(output, MAX(length - OUTPUT_SHOWN, 0)));
    g_string_replace(text, "\n", " | ", 0);
    g_autoptr(json_t) remarks = journal_take(journal);
    const json_t *first = json_object_get(event_message(json_array_get(remarks, 0)), "metadata");
    if (json_get_string(first, "text"))
        g_string_append_printf(text, " (%s)", json_get_string(first, "text"));
    return g_string_free(text, FALSE);
}

static bool run_step(const Box *box, const WorkspaceRow *row, const char *script,
                     const Caller *caller, GError **error)
{
    const char *const *argv = STRV("sh", "-ec", script);
    guint seconds = caller->settings->setup_seconds;
    Wait wait = wait_within(&caller->wait, seconds * (gint64)1000);
    JournalReader *journal = journal_read(box->journal);
    Outcome outcome = {0};
    CommandEntry entry = command_log_start(box->engine->store, row->name ? row->id : NULL, argv);
    bool ran = run_quietly(box, argv, &wait, &outcome, error);
    command_log_end(&entry, &outcome, ran);
    ward_check(box->ward);
    g_autofree char *said = explanation(&outcome, journal);
    journal_reader_free(journal);
    if (ran && outcome.timed_out)
        return fail(
            error, ERROR_TIMED_OUT,
            "the setup command `%.200s` took more than the %u seconds of `setup` under [limits]%s",
            script, seconds, said);
    return ran && (outcome.status == 0 ||
                   fail(error, ERROR_FAILED, "the setup command `%.200s` ended with status %d%s",
                        script, outcome.status, said));
}

bool setup_run(Box *box, const WorkspaceRow *row, const Caller *caller, GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    g_auto(GStrv) scripts = json_to_bytes_list(json_object_get(choices, "setup"));
    box->was_set_up = scripts && *scripts;
    for (char **script = scripts; script && *script; script++)
        if (!run_step(box, row, *script, caller, error))
            return false;
    return true;
}
