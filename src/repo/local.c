#include "repo/local.h"

#include <unistd.h>

char *local_tip(const Git *user, const char *branch, GError **error)
{
    char *commit = NULL;
    for (const char *const *prefix = STRV(BRANCH_PREFIX, "refs/remotes/"); *prefix; prefix++) {
        g_autofree char *ref = g_strconcat(*prefix, branch, "^{commit}", NULL);
        if (!git_ask(user, STRV("rev-parse", "--quiet", "--verify", ref), &commit, error) || commit)
            return commit;
    }
    fail(error, ERROR_NOT_FOUND, "%s no longer has a branch called %s", user->work_tree, branch);
    return NULL;
}

static char *choose_remote(const Git *user, const char *const *branches, GError **error)
{
    g_autoptr(GPtrArray) keys = string_list_new();
    for (const char *const *branch = branches; *branch; branch++)
        g_ptr_array_add(keys, g_strdup_printf("branch.%s.pushRemote", *branch));
    g_ptr_array_add(keys, g_strdup("remote.pushDefault"));
    for (const char *const *branch = branches; *branch; branch++)
        g_ptr_array_add(keys, g_strdup_printf("branch.%s.remote", *branch));
    for (guint i = 0; i < keys->len; i++) {
        g_autofree char *name = NULL;
        if (!git_ask(user, STRV("config", keys->pdata[i]), &name, error))
            return NULL;
        /* A dot is the checkout itself. */
        if (name && !g_str_equal(name, "."))
            return g_steal_pointer(&name);
    }
    return g_strdup("origin");
}

char *local_push_url(const Git *user, const char *const *branches, char **ret_name, GError **error)
{
    /* Or git would answer for a checkout further up. */
    g_autofree char *git_dir = g_build_filename(user->work_tree, ".git", NULL);
    if (access(git_dir, F_OK) < 0) {
        fail(error, ERROR_CONFLICT,
             "%s is not a git checkout, so it has no remote. Use `paddock apply`", user->work_tree);
        return NULL;
    }
    g_autofree char *name = choose_remote(user, branches, error);
    g_autoptr(GString) errors = g_string_new(NULL);
    GitIo io = {.errors = errors};
    g_autofree char *url =
        name ? git_line(user, STRV("remote", "get-url", "--push", "--", name), &io, error) : NULL;
    if (url && io.said_no)
        fail(error, ERROR_CONFLICT,
             "%s has no remote to push to. Add one with `git remote add origin URL`, or use "
             "`paddock apply`",
             user->work_tree);
    if (!url || io.said_no)
        return NULL;
    *ret_name = g_steal_pointer(&name);
    return g_steal_pointer(&url);
}

char *local_lfs_store(const Git *user, GError **error)
{
    g_autofree char *chosen = NULL;
    g_autofree char *common = git_line(
        user, STRV("rev-parse", "--path-format=absolute", "--git-common-dir"), NULL, error);
    if (!common || !git_ask(user, STRV("config", "lfs.storage"), &chosen, error))
        return NULL;
    g_autofree char *storage = g_canonicalize_filename(chosen ? chosen : "lfs", common);
    return g_build_filename(storage, "objects", NULL);
}
