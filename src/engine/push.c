#include "engine/push.h"

#include <string.h>

#include "base/threads.h"
#include "engine/choices.h"
#include "engine/origin.h"
#include "engine/outlet.h"
#include "engine/receipt.h"
#include "engine/sync.h"
#include "repo/forge.h"
#include "repo/history.h"
#include "repo/lfs_transfer.h"
#include "repo/local.h"
#include "repo/trees.h"
#include "store/audit.h"
#include "store/events.h"
#include "store/projects.h"
#include "store/sessions.h"
#include "store/teams.h"

#define FILES_NAMED 20
#define SUBJECT_MAX 72

typedef struct {
    Workspace *workspace;
    const Caller *caller;
    WorkspaceRow *row;
    Repo *repo;
    Git git;
    Outlet *outlet;
    char *message;
    json_t *evidence; /* As evidence_demand() gives it. */
} Push;

static void push_clear(Push *push)
{
    outlet_free(push->outlet);
    repo_free(push->repo);
    workspace_row_free(push->row);
    g_free(push->message);
    json_decref(push->evidence);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Push, push_clear)

static bool check_committed(const Push *push, GError **error)
{
    const WorkspaceRow *row = push->row;
    g_autoptr(GPtrArray) changes =
        tree_compare(&push->git, row->head_in_mirror ? row->head : repo_empty_tree(push->repo),
                     row->base_tree, false, error);
    if (!changes || !changes->len)
        return changes != NULL;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; i < changes->len; i++)
        g_ptr_array_add(paths, ((Change *)changes->pdata[i])->path);
    g_autofree char *names = string_list_summary(paths, FILES_NAMED);
    return fail(
        error, ERROR_CONFLICT,
        "nothing was pushed, because %1$s began with uncommitted work of yours in: %2$s. "
        "Push that too with --include-uncommitted, or commit it and run `paddock sync %1$s`",
        row->name, names);
}

/* NULL unless the event is a person's prompt whose turn stands. */
static const char *standing_prompt(const json_t *event, const GPtrArray *turns)
{
    const json_t *message = event_message(event);
    const char *text =
        json_get_string(json_array_get(json_object_get(message, "content"), 0), "text");
    gint64 number = json_get_integer(json_object_get(message, "metadata"), "turn_number");
    if (event_type(event) != EVENT_USER_PROMPT || !text || number < 1 || number > turns->len)
        return NULL;
    const TurnRow *turn = turns->pdata[number - 1];
    bool is_repair = json_get_integer(json_object_get(message, "metadata"), "repair_round");
    return turn->is_undone || is_repair || g_str_has_prefix(text, CONFLICT_PROMPT) ? NULL : text;
}

static char *first_prompt(Store *store, const char *workspace_id)
{
    g_autoptr(GPtrArray) turns = store_turns(store, workspace_id, NULL);
    for (gint64 after = 0; turns && turns->len;) {
        g_autoptr(json_t) events = events_read(store, workspace_id, after, NULL);
        if (!json_array_size(events))
            break;
        for (size_t i = 0; i < json_array_size(events); i++, after++) {
            const char *prompt = standing_prompt(json_array_get(events, i), turns);
            if (prompt)
                return g_strdup(prompt);
        }
    }
    return NULL;
}

/* Only the prompt's first line: the rest may have been pasted for the agent's eyes alone. */
static char *usual_message(const Push *push)
{
    g_autofree char *prompt = first_prompt(push->workspace->engine->store, push->row->id);
    if (!prompt || !*g_strchug(prompt))
        return g_strdup_printf("Work from %s", push->row->name);
    prompt[strcspn(prompt, "\r\n")] = '\0';
    if (g_utf8_strlen(g_strchomp(prompt), -1) <= SUBJECT_MAX)
        return g_steal_pointer(&prompt);
    *g_utf8_offset_to_pointer(prompt, SUBJECT_MAX - 3) = '\0';
    return g_strconcat(prompt, "...", NULL);
}

/* A sync may have merged the folder's branch with the remote's, and moved on from both. The
 * person's own commits must not be squashed into the draft's. */
static char **list_parents(const Push *push, GError **error)
{
    g_autoptr(json_t) choices = choices_of(push->row);
    const char *own_tip = json_get_string(choices, CHOICE_OWN_TIP);
    g_auto(GStrv) usual = outlet_parents(&push->git, push->row, error);
    if (!usual || !own_tip || g_strv_contains((const char *const *)usual, own_tip))
        return g_steal_pointer(&usual);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)usual);
    g_strv_builder_add(builder, own_tip);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    return history_tips(&push->git, (const char *const *)all, error);
}

/* Only the operator has settings of git's on this machine. Names are plain; see api/teams.c. */
static char **identity_of(const Push *push)
{
    const Caller *caller = push->caller;
    if (caller->role == ROLE_OPERATOR)
        return g_strdupv(caller->variables);
    g_autofree char *name = store_person_name(push->workspace->engine->store, caller->person_id);
    g_autofree char *address =
        g_strconcat(name, name && strchr(name, '@') ? "" : "@paddock.invalid", NULL);
    char **variables = g_strdupv((char **)STRV("GIT_CONFIG_NOSYSTEM=1"));
    const char *const parts[][2] = {{"GIT_AUTHOR_NAME", name},
                                    {"GIT_COMMITTER_NAME", name},
                                    {"GIT_AUTHOR_EMAIL", address},
                                    {"GIT_COMMITTER_EMAIL", address}};
    for (size_t i = 0; name && i < G_N_ELEMENTS(parts); i++)
        variable_set(&variables, parts[i][0], parts[i][1]);
    return variables;
}

/* The one parent itself, if that has the draft's tree already. */
static char *commit_draft(const Push *push, GError **error)
{
    const WorkspaceRow *row = push->row;
    g_auto(GStrv) parents = list_parents(push, error);
    bool has_one = parents && g_strv_length(parents) == 1;
    g_autofree char *tree = has_one ? history_tree(&push->git, parents[0], error) : NULL;
    if (!parents || (has_one && !tree))
        return NULL;
    if (g_strcmp0(tree, row->draft_tree) == 0)
        return g_strdup(parents[0]);
    g_auto(GStrv) identity = identity_of(push);
    Git person = origin_user_git(push->caller, row);
    person.variables = (const char *const *)identity;
    g_autofree char *trailers = push->evidence ? receipt_trailers(push->evidence) : NULL;
    g_autofree char *message =
        trailers ? history_add_trailers(&push->git, push->message, trailers, error)
                 : g_strdup(push->message);
    return message ? history_commit(&push->git, &person, row->draft_tree,
                                    (const char *const *)parents, message, error)
                   : NULL;
}

/* A checkout's commits that the remote lacks go along, and so must their objects. */
static bool upload_lfs(const Push *push, const char *commit, GError **error)
{
    const WorkspaceRow *row = push->row;
    Git user = origin_user_git(push->caller, row);
    g_autofree char *own_store = row->remote ? NULL : local_lfs_store(&user, error);
    g_autoptr(GString) revisions = g_string_new(NULL);
    g_string_printf(revisions, "%s\n", commit);
    if (row->remote)
        g_string_append_printf(revisions, "^%s\n", row->head);
    GHashTableIter each;
    g_hash_table_iter_init(&each, push->outlet->refs);
    for (void *tip; g_hash_table_iter_next(&each, NULL, &tip);)
        g_string_append_printf(revisions, "^%s\n", (char *)tip);
    return (row->remote || own_store) &&
           lfs_upload(push->outlet->remote, push->repo, revisions, own_store, error);
}

static bool send_commit(const Push *push, const char *commit, GError **error)
{
    const Outlet *outlet = push->outlet;
    const char *name = push->row->name;
    g_autoptr(GError) cause = NULL;
    if (outlet_note_sending(push->repo, push->row, commit, push->git.wait, &cause) &&
        upload_lfs(push, commit, &cause) &&
        remote_push(outlet->remote, push->repo, commit, outlet->branch, &cause))
        return true;
    if (error_is(cause, ERROR_CONFLICT))
        return fail(error, ERROR_CONFLICT,
                    "nothing was pushed, because %s. Take them in with `paddock sync %s`, and push "
                    "again",
                    cause->message, name);
    if (error_is(cause, ERROR_FORBIDDEN))
        return fail(error, ERROR_FORBIDDEN,
                    "%s. The draft is as it was: put that right, and run `paddock push %s` again",
                    cause->message, name);
    return fail_with(error, &cause);
}

static json_t *open_request(const Push *push)
{
    const Outlet *outlet = push->outlet;
    const char *base = push->row->base_branch;
    /* A checkout's origin/main is the remote's main. */
    g_autofree char *prefix = g_strconcat(outlet->remote_name, "/", NULL);
    if (base && prefix && g_str_has_prefix(base, prefix))
        base += strlen(prefix);
    if (!remote_tip(outlet->refs, base) || g_strcmp0(base, outlet->branch) == 0)
        base = NULL;
    g_autofree char *receipt =
        json_is_object(push->evidence) ? receipt_markdown(push->evidence, false) : NULL;
    g_autofree char *message = g_strjoin("\n\n", push->message, receipt, NULL);
    return forge_open(outlet->remote, &(PullRequest){outlet->branch, base, message,
                                                     push->workspace->engine->scratch});
}

static json_t *describe(const Push *push, const char *commit, bool was_sent)
{
    const Outlet *outlet = push->outlet;
    return json_pack("{sb so so ss? ss sn}", "pushed", was_sent, "remote",
                     json_text(outlet ? outlet->remote->url->text : NULL), "branch",
                     json_text(outlet ? outlet->branch : NULL), "commit", commit, "tree",
                     push->row->draft_tree, "pull_request");
}

/* Admins read the log, and a path of this machine's is none of theirs. */
static void record(const Push *push, const char *commit)
{
    const Url *url = push->outlet->remote->url;
    audit_add(push->workspace->engine->store, push->row->team_id, push->caller->person_id,
              "draft.pushed",
              json_pack("{ss ss so so ss so}", "workspace", push->row->name, "workspace_id",
                        push->row->id, "remote", json_text(*url->host ? url->text : NULL), "branch",
                        json_text(push->outlet->branch), "commit", commit, "check",
                        json_text(json_get_string(push->evidence, "result"))));
}

static json_t *deliver(const Push *push, const PushRequest *request, GError **error)
{
    const WorkspaceRow *row = push->row;
    g_autofree char *commit = commit_draft(push, error);
    bool is_new = g_strcmp0(commit, push->outlet->tip) != 0;
    if (!commit || (is_new && !send_commit(push, commit, error)))
        return NULL;
    if (is_new)
        record(push, commit);
    if (!store_set_pushed(push->workspace->engine->store, row->id, commit, row->draft_tree,
                          error)) {
        fail_prefix(error, "the draft was pushed, but that could not be recorded");
        return NULL;
    }
    json_t *result = describe(push, commit, is_new);
    if (request->opens_request)
        json_object_set_new(result, "pull_request", open_request(push));
    if (is_new) {
        g_autofree char *text =
            g_strdup_printf("Pushed %.12s to %s at %s.", commit, push->outlet->branch,
                            json_get_string(result, "remote"));
        json_t *details = json_deep_copy(result);
        json_object_set_new(details, "text", json_text(text));
        workspace_log(push->workspace, "draft.pushed", details);
    }
    return result;
}

json_t *draft_push(Workspace *workspace, const Caller *caller, const PushRequest *request,
                   GError **error)
{
    Engine *engine = workspace->engine;
    g_auto(Push) push = {workspace, caller, .message = g_strdup(request->message)};
    if (push.message && !*g_strstrip(push.message)) {
        fail(error, ERROR_INVALID, "the commit's message must say something");
        return NULL;
    }
    LOCKED(&workspace->lock);
    WorkspaceRow *row = push.row = store_workspace(engine->store, workspace->id, error);
    push.repo = row ? origin_open_repo(engine, row, error) : NULL;
    if (!push.repo)
        return NULL;
    push.git = repo_git(push.repo, &caller->wait);
    bool is_empty = g_str_equal(row->draft_tree, row->base_tree) && !request->includes_uncommitted;
    if (is_empty && !row->pushed_tree && !outlet_was_tried(push.repo, row))
        return describe(&push, NULL, false);

    Demand demand = request->demand;
    demand.includes_base = request->includes_uncommitted;
    if (!evidence_demand(engine, row, demand, "pushed", &push.evidence, error))
        return NULL;
    push.outlet = outlet_open(workspace, caller, row, push.repo, request->token, error);
    /* An empty draft takes back what was pushed, unless the branch has been merged and deleted. */
    if (push.outlet && is_empty && !push.outlet->tip)
        return describe(&push, NULL, false);
    if (!push.outlet || !(request->includes_uncommitted || check_committed(&push, error)) ||
        !sync_check_resolved(&push.git, row, "pushed", error))
        return NULL;
    if (!push.message)
        push.message = usual_message(&push);
    return deliver(&push, request, error);
}
