#include "engine/preview_run.h"

#include "base/ids.h"
#include "engine/access.h"
#include "engine/approval.h"
#include "engine/evidence.h"
#include "engine/fill.h"
#include "engine/prepare.h"
#include "engine/preview_search.h"
#include "engine/services.h"
#include "engine/setup.h"
#include "store/events.h"
#include "wire/scope.h"

#define TICK_MS 100
#define UPDATE_MS 60000
#define OUTPUT_SHOWN 1200

typedef struct {
    Preview *preview;
    Engine *engine;
    Caller caller; /* Its waits end with the engine too. */
    int unwanted;
    Scratch *scratch;
    Box *box;
    gint64 expires, answer_due;
    Process *app;
    PortSearch *search; /* Until the app answers. */
    EventWatch *watch;  /* If it is live. */
    bool has_exited;
} Run;

static const char *const endings[][2] = {
    {"stopped", "The preview was stopped."},
    {"replaced", "The preview gave way to its person's next."},
    {"expired", "The preview's time is up."},
    {"workspace", "The preview ended with its workspace."},
    {"person", "The preview's person can no longer have one."},
    {"engine", "The preview ended with the engine."},
    {"exited", "The preview's app has ended."},
    {"failed", "The preview has failed."},
};

/* Takes `text`. */
static void tell(Preview *preview, const char *kind, json_t *text)
{
    json_t *details = preview_describe(preview);
    json_object_set_new(details, "text", text);
    workspace_log(preview->workspace, kind, details);
}

static void announce(Preview *preview)
{
    const char *reason = json_get_string(preview->detected, "reason");
    tell(preview, "preview.started",
         json_sprintf("Starting a preview of draft %.12s%s%s.", preview->row->draft_tree,
                      reason ? ": " : "", reason ? reason : ""));
}

/* Whoever ends previews finds only those that are listed, and this one is by now. */
static bool check_still_due(const Run *run, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(run->engine->store, run->preview->row->id, error);
    return row && access_check_still_member(run->engine, &run->caller, error);
}

static bool start_box(Run *run, const json_t *environment, json_t *steps, GError **error)
{
    Preview *preview = run->preview;
    Preparation preparation = {run->engine,   &run->caller, preview->row,
                               preview->repo, environment,  .steps = steps};
    g_autoptr(Layer) layer = NULL;
    if (!prepare_layer(&preparation, &layer, error) ||
        !(run->scratch = scratch_new(run->engine->scratch, error)))
        return false;
    g_autofree char *folder = g_build_filename(run->scratch->path, "sandbox", NULL);
    BoxSpec spec = {preview->row,
                    preview->repo,
                    folder,
                    .purpose = PURPOSE_PREVIEW,
                    .environment = environment,
                    .layer = layer};
    run->box = box_start(run->engine, &run->caller, &spec, error);
    guint seconds = run->caller.settings->preview_seconds;
    run->caller.wait.deadline = run->expires = now_ms() + seconds * (gint64)1000;
    LOCKED(&preview->lock);
    preview->box = run->box;
    preview->expires_at = timestamp_after(seconds);
    return run->box != NULL;
}

/* What was detected runs only where nobody has chosen a setup. It can do no more than the app. */
static const json_t *choose_setup(const Run *run)
{
    if (json_array_size(json_object_get(run->box->choices, "setup")))
        return setup_chosen(run->box->choices);
    return run->box->layer ? NULL : json_object_get(run->preview->detected, "setup");
}

static bool bring_up(Run *run, GError **error)
{
    g_autoptr(json_t) environment = NULL, steps = json_array();
    bool is_up = check_still_due(run, error) &&
                 approval_find(run->engine, run->preview->row, &environment, error) &&
                 start_box(run, environment, steps, error) &&
                 services_start(run->box, environment, &run->caller, steps, error) &&
                 setup_run(run->box, choose_setup(run), NULL, &run->caller, steps, error);
    /* That is the project's failure, and not the server's. */
    if (!is_up && evidence_failed_step(steps))
        (*error)->code = ERROR_CONFLICT;
    return is_up;
}

/* Its stdin stays open, since some development servers take the end of that for an order to go. */
static bool launch(Run *run, GError **error)
{
    const Preview *preview = run->preview;
    g_autofree char *port = g_strdup_printf("%u", preview->wanted_port);
    g_auto(GStrv) variables = g_strdupv(run->box->environment);
    variables = g_environ_setenv(variables, "BROWSER", "none", FALSE);
    variables = g_environ_setenv(variables, "PYTHONUNBUFFERED", "1", FALSE);
    if (preview->wanted_port)
        variables = g_environ_setenv(variables, "PORT", port, TRUE);
    run->search = port_search_new(run->box->sandbox, preview->wanted_port, &run->caller.wait);
    run->answer_due = now_ms() + run->caller.settings->preview_start_seconds * (gint64)1000;
    run->watch = preview->is_live ? events_watch(run->engine->store, preview->row->id) : NULL;
    if (run->watch)
        flag_raise(run->watch->flag);
    ProcessSpec spec = {run->box->directory, (const char *const *)preview->argv,
                        (const char *const *)variables, .merges_output = true};
    return (run->app = process_start(run->box->sandbox, &spec, error));
}

static void take_output(Run *run)
{
    char chunk[64 << 10];
    ssize_t got = read(run->app->output, chunk, sizeof chunk);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(&run->app->output);
    LOCKED(&run->preview->lock);
    excerpt_add(&run->preview->outcome.output, chunk, (size_t)MAX(got, 0));
}

static bool follow_draft(Run *run, GError **error)
{
    Preview *preview = run->preview;
    flag_lower(run->watch->flag);
    g_autoptr(WorkspaceRow) row = store_workspace(run->engine->store, preview->row->id, NULL);
    if (!row || g_str_equal(row->draft_tree, preview->tree))
        return true;
    Wait wait = wait_within(&run->caller.wait, UPDATE_MS);
    if (!box_write_tree(run->box, preview->repo, run->box->project, preview->tree, row->draft_tree,
                        &wait, error))
        return fail_prefix(error, "the preview cannot follow the draft");
    {
        LOCKED(&preview->lock);
        string_replace(&preview->tree, row->draft_tree);
    }
    tell(preview, "preview.updated",
         json_sprintf("The preview now has draft %.12s.", row->draft_tree));
    return true;
}

/* Takes `what`. */
static bool fail_with_output(const Run *run, ErrorCode code, char *what, GError **error)
{
    g_autofree char *owned = what;
    g_autofree char *output = g_strstrip(excerpt_text(&run->preview->outcome.output));
    g_autoptr(GString) last = g_string_new(
        g_utf8_offset_to_pointer(output, MAX(g_utf8_strlen(output, -1) - OUTPUT_SHOWN, 0)));
    g_string_replace(last, "\n", " | ", 0);
    return fail(error, code, "%s. %s%s", what,
                last->len ? "Its last output: " : "It printed nothing", last->str);
}

static void become_ready(Run *run, guint16 port)
{
    Preview *preview = run->preview;
    g_clear_pointer(&run->search, port_search_free);
    {
        LOCKED(&preview->lock);
        preview->port = port;
    }
    tell(preview, "preview.ready", json_sprintf("The app answers on its port %u.", port));
    flag_raise(preview->settled);
}

static bool look_for_answer(Run *run, GError **error)
{
    guint16 port = port_search_step(run->search, &run->caller.wait);
    if (port)
        become_ready(run, port);
    if (port || now_ms() < run->answer_due)
        return true;
    run->preview->outcome.timed_out = true;
    g_autofree char *seen = port_search_explain(run->search);
    return fail_with_output(run, ERROR_TIMED_OUT,
                            g_strdup_printf("the app has not answered in %u seconds. %s",
                                            run->caller.settings->preview_start_seconds, seen),
                            error);
}

static bool note_exit(Run *run, GError **error)
{
    int *status = &run->preview->outcome.status;
    run->has_exited = process_wait(run->app, &run->caller.wait, status, error);
    if (!run->has_exited || !run->search)
        return run->has_exited;
    return fail_with_output(
        run, ERROR_CONFLICT,
        g_strdup_printf("the app ended with status %d before it answered%s", *status,
                        *status == STATUS_NOT_FOUND
                            ? ". A preview has only the draft, and what a setup installs"
                        : *status ? ""
                                  : ". Its command must stay in the foreground"),
        error);
}

/* Returns true if the app has answered, and has later ended by itself. */
static bool attend(Run *run, GError **error)
{
    for (Wait tick = wait_for(TICK_MS, run->unwanted);;) {
        /* The output ends when the process does, so its last words are read first. */
        struct pollfd fds[] = {
            {run->app->output >= 0 ? run->app->output : run->app->control, POLLIN, 0},
            {run->watch ? run->watch->flag : -1, POLLIN, 0},
        };
        io_poll(fds, COUNT(fds), run->search ? &tick : &run->caller.wait);
        if (flag_is_raised(run->unwanted) || now_ms() >= run->expires)
            return fail(error, ERROR_CANCELLED, "interrupted");
        if (fds[0].revents && run->app->output < 0)
            return note_exit(run, error);
        if (fds[0].revents)
            take_output(run);
        if (run->watch && fds[1].revents && !follow_draft(run, error))
            return false;
        if (run->search && now_ms() >= tick.deadline) {
            if (!look_for_answer(run, error))
                return false;
            tick = wait_for(TICK_MS, run->unwanted);
        }
    }
}

static bool run_app(Run *run, GError **error)
{
    Preview *preview = run->preview;
    LimitsReached before = ward_record(run->box->ward);
    CommandEntry entry =
        command_log_start(run->engine->store, preview->row->id, (const char *const *)preview->argv,
                          "preview", preview->caller->person_id);
    bool has_ended = launch(run, error) && attend(run, error);
    command_note_limits(before, ward_check(run->box->ward), &preview->outcome);
    if (preview->outcome.timed_out)
        preview->outcome.status = STATUS_TIMED_OUT;
    command_log_end(&entry, &preview->outcome, run->has_exited || preview->outcome.timed_out);
    return has_ended;
}

/* Once the preview is stopping nobody else uses its box. */
static void conclude(Run *run, GError **cause)
{
    Preview *preview = run->preview;
    preview_stop(preview, flag_is_raised(run->engine->stop) ? "engine"
                          : now_ms() >= run->expires        ? "expired"
                          : *cause                          ? "failed"
                                                            : "exited");
    port_search_free(run->search);
    g_clear_pointer(&run->watch, events_unwatch);
    process_free(run->app);
    box_unref(run->box);

    size_t i = 0;
    while (!g_str_equal(endings[i][0], preview->ending))
        i++;
    bool has_failed = *cause && g_str_equal(preview->ending, "failed");
    json_t *details = preview_describe(preview);
    json_object_update_new(details,
                           json_pack("{ss ss so}", "reason", preview->ending, "text", endings[i][1],
                                     "error", json_text(has_failed ? (*cause)->message : NULL)));
    workspace_log(preview->workspace, "preview.ended", details);
    if (!preview->port && has_failed)
        preview->error = g_steal_pointer(cause);
    else if (!preview->port)
        fail(&preview->error, ERROR_CONFLICT, "the app has not answered. %s", endings[i][1]);
}

void preview_run(Preview *preview)
{
    Engine *engine = preview->workspace->engine;
    auto_close int unwanted = flag_either(preview->stop, engine->stop);
    Run run = {preview, engine, *preview->caller, unwanted, .expires = NO_DEADLINE};
    run.caller.wait.cancel_fd = unwanted;
    if (preview->former)
        io_wait(preview->former->done, POLLIN, &wait_forever);
    g_clear_pointer(&preview->former, preview_unref);

    g_autoptr(GError) cause = NULL;
    announce(preview);
    if (bring_up(&run, &cause))
        run_app(&run, &cause);
    conclude(&run, &cause);
    flag_raise(preview->done);
    flag_raise(preview->settled);
    scratch_free(run.scratch);
}
