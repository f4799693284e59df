#include "engine/builtin_shell.h"

#include "base/excerpt.h"
#include "engine/command.h"
#include "wire/scope.h"

/* A time-out below a second was meant in seconds. */
static gint64 time_limit_ms(const Toolbox *toolbox, const json_t *input)
{
    guint64 usual = toolbox->work->turn->caller->settings->command_seconds * (guint64)1000;
    guint64 asked = argument_count(input, "timeout", usual);
    return (gint64)MIN(asked < 1000 ? asked * 1000 : asked, 2 * usual);
}

/* Whatever is still running when this fails is killed. */
static bool run(const Box *box, const char *command, const Wait *wait, Excerpt *output,
                int *ret_status, GError **error)
{
    ProcessSpec spec = {box->directory, STRV("sh", "-c", BEST_SHELL, command),
                        (const char *const *)box->environment, .merges_output = true};
    g_autoptr(Process) process = process_start(box->sandbox, &spec, error);
    if (!process)
        return false;
    close_fd(&process->input);
    char chunk[64 << 10];
    for (ssize_t got; io_wait(process->output, POLLIN, wait) &&
                      (got = io_read(process->output, chunk, sizeof chunk, wait)) > 0;)
        excerpt_add(output, chunk, (size_t)got);
    return process_wait(process, wait, ret_status, error);
}

/* A refused host or a limit explains a failure that the output may not. */
static void add_remarks(GString *text, JournalReader *journal)
{
    g_autoptr(json_t) remarks = journal_take(journal);
    for (size_t i = 0; i < json_array_size(remarks); i++) {
        const json_t *details =
            json_object_get(event_message(json_array_get(remarks, i)), "metadata");
        if (json_get_string(details, "text"))
            g_string_append_printf(text, "\n[Paddock: %s]", json_get_string(details, "text"));
    }
}

char *builtin_run(const Toolbox *toolbox, const json_t *input, GError **error)
{
    const Box *box = toolbox_open(toolbox, error);
    if (!box)
        return NULL;
    gint64 limit_ms = time_limit_ms(toolbox, input);
    Wait wait = wait_within(&toolbox->work->turn->caller->wait, limit_ms);
    JournalReader *journal = journal_read(box->journal);
    g_autoptr(GError) cause = NULL;
    Excerpt output = {0};
    int status = 0;
    bool ended = run(box, json_get_text(input, "command"), &wait, &output, &status, &cause);
    ward_check(box->ward);

    g_autofree char *said = excerpt_text(&output);
    g_autoptr(GString) text = g_string_new(said);
    if (error_is(cause, ERROR_TIMED_OUT))
        g_string_append_printf(text, "\n[Killed at its time limit of %g seconds.]",
                               (double)limit_ms / 1000);
    else if (!ended)
        g_string_append_printf(text, "\n[Cut off: %s.]",
                               error_is(cause, ERROR_CANCELLED) ? "the turn was stopped"
                                                                : cause->message);
    else if (status)
        g_string_append_printf(text, "\n[Exit status %d.]", status);
    add_remarks(text, journal);
    journal_reader_free(journal);
    if (ended && !status)
        return g_strdup(text->str);
    fail(error, ERROR_FAILED, "%s", text->str + (*said ? 0 : 1));
    return NULL;
}
