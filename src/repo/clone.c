#include "repo/clone.h"

#include <string.h>

#include "wire/scope.h"

#define BRANCHES_NAMED 8

static bool fetch(const Remote *remote, const Repo *repo, const char *refspec, const char *option,
                  GError **error)
{
    return remote_run(remote, repo->mirror, "fetch from",
                      STRV(MIRROR_FETCH, option, remote->url->text, refspec), error);
}

static bool fetch_commit(const Remote *remote, const Repo *repo, const char *commit,
                         const char *option, GError **error)
{
    g_autofree char *refspec = g_strdup_printf("%1$s:" MIRROR_COMMITS "%1$s", commit);
    bool had_it = repo_has_commit(repo, commit);
    g_autoptr(GError) cause = NULL;
    /* It also fails over a tag that clashes with an old one, which we can do without. */
    if (fetch(remote, repo, refspec, option, &cause) || (!had_it && repo_has_commit(repo, commit)))
        return true;
    return fail_with(error, &cause);
}

/* --depth would move the end of history up as readily as down. --deepen only moves it down. */
static bool deepen(const Remote *remote, const Repo *repo, const char *commit, int depth,
                   GError **error)
{
    g_autofree char *shallow = repo_shallow(repo);
    if (!shallow || depth == DEPTH_AS_IT_IS)
        return true;
    if (depth == DEPTH_WHOLE)
        return fetch_commit(remote, repo, commit, "--unshallow", error);
    g_autofree char *most = g_strdup_printf("--max-count=%d", depth);
    g_autofree char *count =
        git_line(&(Git){.git_dir = repo->mirror, .wait = remote->access.wait},
                 STRV("rev-list", "--count", "--first-parent", most, commit), NULL, error);
    if (!count)
        return false;
    int lacking = depth - (int)g_ascii_strtoll(count, NULL, 10);
    g_autofree char *option = g_strdup_printf("--deepen=%d", lacking);
    return !lacking || fetch_commit(remote, repo, commit, option, error);
}

static bool is_empty(const Repo *repo)
{
    g_autofree char *folder = g_build_filename(repo->mirror, MIRROR_COMMITS, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    return !dir || !g_dir_read_name(dir);
}

bool clone_commit(const Remote *remote, const Repo *repo, const char *commit, int depth,
                  GError **error)
{
    auto_close int lock = repo_lock(repo, remote->access.wait, error);
    if (lock < 0)
        return false;
    g_autofree char *shallow = g_strdup_printf("--depth=%d", depth);
    if (depth > 0 && is_empty(repo))
        return fetch_commit(remote, repo, commit, shallow, error);
    return (repo_has_commit(repo, commit) ||
            fetch_commit(remote, repo, commit, "--update-shallow", error)) &&
           deepen(remote, repo, commit, depth, error);
}

bool clone_module(const Remote *remote, const Repo *repo, const char *commit, GError **error)
{
    auto_close int lock = repo_lock(repo, remote->access.wait, error);
    return lock >= 0 && fetch_commit(remote, repo, commit, "--no-tags", error);
}

void clone_free(Clone *clone)
{
    if (!clone)
        return;
    g_free(clone->head);
    g_free(clone->base_branch);
    g_free(clone);
}

static GPtrArray *list_branches(GHashTable *refs)
{
    g_autoptr(GPtrArray) names = string_set_sorted(refs);
    GPtrArray *branches = string_list_new();
    for (guint i = 0; i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], BRANCH_PREFIX))
            g_ptr_array_add(branches, g_strdup(git_branch_name(names->pdata[i])));
    return branches;
}

static bool find_base(Clone *clone, const Remote *remote, GHashTable *refs, const char *base,
                      GError **error)
{
    const char *usual = g_hash_table_lookup(refs, REMOTE_DEFAULT);
    const char *name = base && !g_str_equal(base, "HEAD") ? base : usual;
    for (const char *const *prefix = STRV(BRANCH_PREFIX, "refs/tags/", ""); *prefix; prefix++) {
        g_autofree char *ref = name ? g_strconcat(*prefix, name, NULL) : g_strdup("HEAD");
        const char *commit = g_hash_table_lookup(refs, ref);
        if (!commit || !git_is_id(commit))
            continue;
        clone->head = g_strdup(commit);
        if (g_str_has_prefix(ref, BRANCH_PREFIX))
            clone->base_branch = g_strdup(git_branch_name(ref));
        return true;
    }
    g_autoptr(GPtrArray) branches = list_branches(refs);
    if (!branches->len) {
        clone->base_branch = g_strdup(base ? base : "main");
        return git_check_branch(clone->base_branch, remote->access.wait, error);
    }
    clone->is_unlisted = base && g_regex_match_simple("^[0-9a-f]{7,64}\\z", base, G_REGEX_RAW, 0);
    clone->head = clone->is_unlisted ? g_strdup(base) : NULL;
    g_autofree char *names = string_list_summary(branches, BRANCHES_NAMED);
    return clone->is_unlisted ||
           fail(error, ERROR_NOT_FOUND, "%s has no %s%s%s. Choose one with --base: it has %s",
                remote->url->text, base ? "branch or tag called \"" : "default branch",
                base ? base : "", base ? "\"" : "", names);
}

Clone *clone_plan(const Remote *remote, const char *base, const char *branch, GError **error)
{
    g_autoptr(GHashTable) refs = remote_list(remote, true, error);
    if (!refs)
        return NULL;
    g_autoptr(Clone) clone = g_new0(Clone, 1);
    const char *tip = remote_tip(refs, branch);
    /* A branch can be continued in a remote whose HEAD leads nowhere. */
    bool needs_base = base || !tip;
    if (!find_base(clone, remote, refs, base, needs_base ? error : NULL) && needs_base)
        return NULL;
    if (tip) {
        g_free(clone->head);
        clone->head = g_strdup(tip);
        clone->continues = true;
        clone->is_unlisted = false;
    }
    g_autoptr(GPtrArray) branches = list_branches(refs);
    const char *sample = branches->len ? remote_tip(refs, branches->pdata[0]) : clone->head;
    clone->format = repo_format_of(sample ? sample : "");
    return g_steal_pointer(&clone);
}

/* A remote can be asked only for a whole id, and not every remote for that. */
static bool search_branches(Clone *clone, const Remote *remote, const Repo *repo, GError **error)
{
    Git git = {.git_dir = repo->mirror, .wait = remote->access.wait};
    g_autofree char *revision = g_strconcat(clone->head, "^{commit}", NULL);
    auto_close int lock = repo_lock(repo, git.wait, error);
    g_autofree char *shallow = repo_shallow(repo);
    g_autofree char *commit = NULL;
    /* The refs go under a name that no branch can clash with after it has been renamed. */
    g_autofree char *refspec =
        g_strdup_printf(BRANCH_PREFIX "*:refs/seen/%" G_GINT64_FORMAT "/*", g_get_real_time());
    if (lock < 0 ||
        !fetch(remote, repo, refspec, shallow ? "--unshallow" : "--update-shallow", error) ||
        !git_ask(&git, STRV("rev-parse", "--quiet", "--verify", revision), &commit, error))
        return false;
    if (!commit)
        return fail(error, ERROR_NOT_FOUND, "%s has no branch, tag or commit called \"%s\"",
                    remote->url->text, clone->head);
    g_autofree char *ref = g_strconcat(MIRROR_COMMITS, commit, NULL);
    g_free(clone->head);
    clone->head = g_steal_pointer(&commit);
    return git_run(&git, STRV("update-ref", ref, clone->head), NULL, error);
}

bool clone_fetch(Clone *clone, const Remote *remote, const Repo *repo, int depth, GError **error)
{
    if (!clone->is_unlisted)
        return !clone->head || clone_commit(remote, repo, clone->head, depth, error);
    return (git_is_id(clone->head) && clone_commit(remote, repo, clone->head, depth, NULL)) ||
           search_branches(clone, remote, repo, error);
}
