#include "engine/outlet.h"

#include "base/threads.h"
#include "engine/access.h"
#include "engine/origin.h"
#include "engine/reserved.h"
#include "repo/history.h"
#include "repo/local.h"
#include "store/projects.h"

#define USUAL_PREFIX "paddock/"
#define SENT_PINS "/sent"

void outlet_free(Outlet *outlet)
{
    if (!outlet)
        return;
    remote_free(outlet->remote);
    escort_free(outlet->escort);
    g_free(outlet->remote_name);
    g_free(outlet->branch);
    if (outlet->refs)
        g_hash_table_unref(outlet->refs);
    g_free(outlet);
}

char *outlet_branch(const WorkspaceRow *row)
{
    if (row->push_branch)
        return g_strdup(row->push_branch);
    char *branch = g_strconcat(USUAL_PREFIX, row->name, NULL);
    /* A workspace's name may have dots where a branch's may not. */
    return g_regex_match_simple("\\.\\.|\\.$|\\.lock$", branch, 0, 0)
               ? g_strdelimit(branch, ".", '-')
               : branch;
}

static Url *url_for(Outlet *outlet, const Caller *caller, const WorkspaceRow *row, GError **error)
{
    if (row->remote)
        return url_parse(row->remote, "/", error);
    if (*row->folder &&
        !reserved_check(caller, "reach the remote of a folder of its machine", error))
        return NULL;
    if (row->upload) {
        fail(error, ERROR_CONFLICT,
             "%1$s was uploaded, and your remote and git credentials stayed on your machine. Run "
             "`paddock apply %1$s`, then commit and push there. A workspace that is made with "
             "--repo URL can push from the server",
             row->name);
        return NULL;
    }
    if (!*row->folder) {
        fail(error, ERROR_CONFLICT,
             "%1$s began empty, so it has no remote. Use `paddock diff %1$s`, or `paddock cp`",
             row->name);
        return NULL;
    }
    Git user = origin_user_git(caller, row);
    g_autofree char *text =
        local_push_url(&user, STRV(outlet->branch, row->base_branch), &outlet->remote_name, error);
    return text ? url_parse(text, row->folder, error) : NULL;
}

/* A token that was given stands in for later calls that have none, but only for its owner's. */
char *outlet_recall_token(Workspace *workspace, const Caller *caller, const WorkspaceRow *row)
{
    LOCKED(&workspace->engine->lock);
    return g_str_equal(caller->person_id, row->person_id) ? g_strdup(workspace->git_token) : NULL;
}

static bool catch_up(const Outlet *outlet, Workspace *workspace, WorkspaceRow *row,
                     const Repo *repo, GError **error)
{
    g_autofree char *sent = g_strconcat(row->id, SENT_PINS, NULL);
    if (!outlet->tip || g_strcmp0(outlet->tip, row->pushed_commit) == 0 ||
        !repo_is_pinned(repo, sent, outlet->tip))
        return true;
    Git git = repo_git(repo, outlet->remote->access.wait);
    g_free(row->pushed_commit);
    g_free(row->pushed_tree);
    row->pushed_commit = g_strdup(outlet->tip);
    row->pushed_tree = history_tree(&git, outlet->tip, error);
    return row->pushed_tree && store_set_pushed(workspace->engine->store, row->id,
                                                row->pushed_commit, row->pushed_tree, error);
}

Outlet *outlet_open(Workspace *workspace, const Caller *caller, WorkspaceRow *row, const Repo *repo,
                    const char *token, GError **error)
{
    g_autoptr(Outlet) outlet = g_new0(Outlet, 1);
    outlet->branch = outlet_branch(row);
    bool is_by_team = access_is_by_team(row);
    outlet->escort = escort_new(workspace->engine, caller, is_by_team, error);
    Url *url = outlet->escort ? url_for(outlet, caller, row, error) : NULL;
    if (!url)
        return NULL;
    /* A checkout's remote can be changed, so no token is carried over to what it is now. */
    g_autofree char *recalled = row->remote ? outlet_recall_token(workspace, caller, row) : NULL;
    /* The operator's variable is not meant for a host that somebody else chose. */
    if (!is_by_team || caller->role != ROLE_OPERATOR)
        token = origin_token(caller, token, url);
    outlet->remote = escort_to(outlet->escort, url, row->remote ? NULL : row->folder,
                               token ? token : recalled, error);
    outlet->refs = outlet->remote ? remote_list(outlet->remote, false, error) : NULL;
    if (!outlet->refs)
        return NULL;
    if (row->remote && token && g_str_equal(caller->person_id, row->person_id))
        outlet_remember_token(workspace, token);
    outlet->tip = remote_tip(outlet->refs, outlet->branch);
    return catch_up(outlet, workspace, row, repo, error) ? g_steal_pointer(&outlet) : NULL;
}

void outlet_remember_token(Workspace *workspace, const char *token)
{
    LOCKED(&workspace->engine->lock);
    g_free(workspace->git_token);
    workspace->git_token = g_strdup(token);
}

bool outlet_note_sending(const Repo *repo, const WorkspaceRow *row, const char *commit,
                         const Wait *wait, GError **error)
{
    g_autofree char *sent = g_strconcat(row->id, SENT_PINS, NULL);
    return repo_pin(repo, sent, commit, wait, error);
}

bool outlet_was_tried(const Repo *repo, const WorkspaceRow *row)
{
    g_autofree char *sent = g_strconcat(row->id, SENT_PINS, NULL);
    return repo_is_pinned(repo, sent, NULL);
}

char **outlet_parents(const Git *git, const WorkspaceRow *row, GError **error)
{
    const char *head = row->head_in_mirror ? row->head : NULL;
    return history_tips(git, row->pushed_commit ? STRV(row->pushed_commit, head) : STRV(head),
                        error);
}
