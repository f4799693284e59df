#include "engine/term.h"

#include "engine/choices.h"
#include "engine/feed.h"
#include "engine/lifecycle.h"
#include "engine/pause.h"
#include "engine/queue.h"
#include "engine/spending.h"
#include "engine/states.h"

#define PAUSE_PATIENCE_MS 5000
#define LOOK_AGAIN_MS 20
#define RETRY_MS 1000
#define LABEL_OVERHEAD 64

static gint64 wall_ms(void)
{
    return g_get_real_time() / 1000;
}

static bool has_run_out(const Term *term)
{
    return !term->is_paused && term->ends_at <= wall_ms();
}

/* `due` is on the engine's clock, and 0 for no term that is running. */
static void arm(Workspace *workspace, gint64 due)
{
    LOCKED(&workspace->engine->lock);
    workspace->term_due = due;
    flag_raise(workspace->engine->changed);
}

static gint64 due_of(gint64 ends_at)
{
    return MAX(now_ms() + (ends_at - wall_ms()), 1);
}

static bool save(Workspace *workspace, const Term *term, GError **error)
{
    if (!store_set_term(workspace->engine->store, workspace->id, term, error))
        return false;
    arm(workspace, term->is_paused ? 0 : due_of(term->ends_at));
    return true;
}

/* As the store has it, less what the clock has decided since. It may have none. */
static bool read_living(Engine *engine, const char *id, Term *ret, GError **error)
{
    if (!store_term(engine->store, id, ret, error))
        return false;
    if (ret->labels && has_run_out(ret) && ret->on_expiry == EXPIRY_END)
        return fail(error, ERROR_NOT_FOUND, "the workspace's term is over");
    ret->is_paused |= ret->labels && has_run_out(ret);
    return true;
}

static bool check_exists(const Term *term, GError **error)
{
    return term->labels || fail(error, ERROR_NOT_FOUND, "the workspace has no term");
}

bool term_read(Engine *engine, const WorkspaceRow *row, Term *ret, GError **error)
{
    return read_living(engine, row->id, ret, error) && check_exists(ret, error) &&
           (state_check_startable(row, NULL) ||
            fail(error, ERROR_NOT_FOUND, "the workspace's term is over"));
}

bool term_check_labels(json_t *labels, const char *field, GError **error)
{
    size_t size = 0;
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value) {
        if (!json_is_string(value))
            return fail(error, ERROR_INVALID, "\"%s\" must give each name a string", field);
        size += strlen(name) + json_string_length(value) + LABEL_OVERHEAD;
    }
    return size <= LABELS_MAX ||
           fail(error, ERROR_INVALID, "\"%s\" can have %zu KiB in all", field, LABELS_MAX >> 10);
}

/* An ordinary workspace's files are not for a clock to remove. A push needs somebody's credentials,
 * and nobody is there when a term runs out. */
static bool check_may_end(Workspace *workspace, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    g_autoptr(json_t) choices = row ? choices_of(row) : NULL;
    return row &&
           (json_get_flag(choices, "plain_user") ||
            fail(
                error, ERROR_CONFLICT,
                "%1$s was not made with plain_user, so a term can only pause it. `paddock rm %1$s` "
                "removes it",
                row->name)) &&
           (!json_get_flag(choices, "push_on_exit") ||
            fail(error, ERROR_CONFLICT, "%s is pushed on exit, so no term can end it", row->name));
}

static bool amend(Workspace *workspace, const TermChange *change, GError **error)
{
    g_auto(Term) term = {.on_expiry = EXPIRY_PAUSE};
    LOCKED(&workspace->term_lock);
    if (!read_living(workspace->engine, workspace->id, &term, error))
        return false;
    gint64 ends_at = wall_ms() + change->seconds * 1000;
    if (!change->only_longer || term.is_paused || ends_at > term.ends_at) {
        term.ends_at = ends_at;
        term.seconds = change->seconds;
    }
    json_t *labels = change->labels ? change->labels : term.labels;
    labels = labels ? json_incref(labels) : json_object();
    json_decref(term.labels);
    term.labels = labels;
    term.is_paused = false;
    term.on_expiry = change->on_expiry ? *change->on_expiry : term.on_expiry;
    term.wakes = change->wakes ? *change->wakes : term.wakes;
    return (term.on_expiry != EXPIRY_END || check_may_end(workspace, error)) &&
           save(workspace, &term, error);
}

/* More time is new work, or a team with no credits could keep its sandboxes for ever. */
bool term_set(Workspace *workspace, const Caller *caller, const TermChange *change, GError **error)
{
    g_auto(Term) former = {0};
    if (change->seconds > TERM_SECONDS_MAX)
        return fail(error, ERROR_INVALID, "\"seconds\" can be %d at most", TERM_SECONDS_MAX);
    if (!term_check_labels(change->labels, "labels", error) ||
        !read_living(workspace->engine, workspace->id, &former, error))
        return false;
    bool begins = !former.labels || former.is_paused;
    if ((begins || wall_ms() + change->seconds * 1000 > former.ends_at) &&
        !spending_admit(workspace, caller, error))
        return false;
    g_autoptr(Lease) lease = begins ? workspace_lease_as_is(workspace, caller, error) : NULL;
    return (!begins || lease) && amend(workspace, change, error);
}

static bool pause_unless_used(Workspace *workspace, bool releases)
{
    LOCKED(&workspace->lock);
    if (workspace_is_leased(workspace))
        return false;
    (releases ? pause_release : pause_freeze)(workspace);
    feeds_dismiss(workspace);
    return true;
}

/* It is stored as paused first, so that its clients begin nothing more. */
bool term_pause(Workspace *workspace, bool releases, const Wait *wait, GError **error)
{
    g_auto(Term) term = {0};
    LOCKED(&workspace->term_lock);
    if (!read_living(workspace->engine, workspace->id, &term, error) || !check_exists(&term, error))
        return false;
    Term paused = term;
    paused.is_paused = true;
    paused.ends_at = MIN(term.ends_at, wall_ms());
    if (!store_set_term(workspace->engine->store, workspace->id, &paused, error))
        return false;
    for (Wait limit = wait_within(wait, PAUSE_PATIENCE_MS);
         !pause_unless_used(workspace, releases);) {
        io_poll(NULL, 0, &(Wait){now_ms() + LOOK_AGAIN_MS, -1});
        if (now_ms() >= limit.deadline || flag_is_raised(limit.cancel_fd))
            return save(workspace, &term, error) &&
                   fail(
                       error, ERROR_UNAVAILABLE,
                       "a transfer, a command or an agent is at work in the sandbox. Pause it when "
                       "that is done");
    }
    arm(workspace, 0);
    return true;
}

/* Its turns keep their work as they stop, so only then is it known whether there is any. */
static bool end(Workspace *workspace, GError **error)
{
    workspace_doom(workspace, true);
    turns_stop(workspace, NULL, &wait_forever);
    g_autoptr(GError) cause = NULL;
    if (lifecycle_remove(workspace, REMOVE_UNLESS_KEPT, &cause))
        return true;
    if (!error_is(cause, ERROR_CONFLICT))
        return fail_with(error, &cause);
    g_autoptr(json_t) push = NULL;
    return check_may_end(workspace, error) && lifecycle_stop(workspace, NULL, &push, error) &&
           store_remove_term(workspace->engine->store, workspace->id, error);
}

bool term_end(Workspace *workspace, GError **error)
{
    g_auto(Term) term = {0};
    LOCKED(&workspace->term_lock);
    if (!read_living(workspace->engine, workspace->id, &term, error) ||
        !check_exists(&term, error) || !check_may_end(workspace, error))
        return false;
    /* From here it is over, whatever becomes of the engine. On a full disk it goes all the same. */
    save(workspace, &(Term){.on_expiry = EXPIRY_END, .labels = term.labels}, NULL);
    return end(workspace, error);
}

static void expire(void *data)
{
    g_autoptr(Workspace) workspace = data;
    g_auto(Term) term = {0};
    LOCKED(&workspace->term_lock);
    bool is_done = store_term(workspace->engine->store, workspace->id, &term, NULL);
    if (term.labels && !term.is_paused && !has_run_out(&term)) {
        arm(workspace, due_of(term.ends_at));
        return;
    }
    if (term.labels && !term.is_paused) {
        term.is_paused = true;
        is_done = term.on_expiry == EXPIRY_END
                      ? end(workspace, NULL)
                      : pause_unless_used(workspace, term.on_expiry == EXPIRY_RELEASE) &&
                            save(workspace, &term, NULL);
    }
    arm(workspace, is_done ? 0 : now_ms() + RETRY_MS);
}

bool terms_load(Engine *engine, GError **error)
{
    g_autoptr(json_t) terms = store_running_terms(engine->store, error);
    for (size_t i = 0; i < json_array_size(terms); i++) {
        const json_t *term = json_array_get(terms, i);
        g_autoptr(Workspace) workspace =
            workspace_get(engine, json_get_string(term, "workspace_id"));
        arm(workspace, due_of(json_get_integer(term, "ends_at")));
    }
    return terms != NULL;
}

gint64 terms_tend(Engine *engine)
{
    gint64 now = now_ms(), next = NO_DEADLINE;
    LOCKED(&engine->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, engine->workspaces);
    for (void *value; !engine->is_closing && g_hash_table_iter_next(&each, NULL, &value);) {
        Workspace *workspace = value;
        if (workspace->term_due && workspace->term_due <= now) {
            workspace->term_due = NO_DEADLINE;
            workers_start(&engine->turns, expire, workspace_ref(workspace));
        } else if (workspace->term_due) {
            next = MIN(next, workspace->term_due);
        }
    }
    return next;
}
