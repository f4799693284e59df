#include "repo/history.h"

#include <string.h>

char *history_tree(const Git *git, const char *commit, GError **error)
{
    g_autofree char *revision = g_strconcat(commit, "^{tree}", NULL);
    return git_line(git, STRV("rev-parse", revision), NULL, error);
}

bool history_is_partial(const Git *git, bool *ret, GError **error)
{
    GitIo io = {.may_say_no = true};
    if (!git_run(git,
                 STRV("config", "--get-regexp", "^(extensions.partialclone|remote.*promisor)$"),
                 &io, error))
        return false;
    *ret = !io.said_no;
    return true;
}

static char **merge_base_of(const char *first, const char *const *rest)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "merge-base", first, NULL);
    g_strv_builder_addv(builder, (const char **)rest);
    return g_strv_builder_end(builder);
}

bool history_fork_point(const Git *git, const char *commit, const char *const *others, char **ret,
                        GError **error)
{
    g_auto(GStrv) arguments = merge_base_of(commit, others);
    *ret = NULL;
    return !*others || git_ask(git, (const char *const *)arguments, ret, error);
}

char **history_tips(const Git *git, const char *const *commits, GError **error)
{
    if (!commits[0] || !commits[1])
        return g_strdupv((char **)commits);
    g_auto(GStrv) arguments = merge_base_of("--independent", commits);
    g_autofree char *lines = git_line(git, (const char *const *)arguments, NULL, error);
    g_autoptr(GStrvBuilder) tips = g_strv_builder_new();
    for (; lines && *commits; commits++)
        if (strstr(lines, *commits) && !g_strv_contains(commits + 1, *commits))
            g_strv_builder_add(tips, *commits);
    return lines ? g_strv_builder_end(tips) : NULL;
}

/* Left to itself, git would make one up from the account and the host's name. */
static char *identity(const Git *person, const char *variable, GError **error)
{
    Git git = *person;
    git.is_personal = true;
    g_autoptr(GString) errors = g_string_new(NULL);
    GitIo io = {.errors = errors};
    g_autofree char *line =
        git_line(&git, STRV("-c", "user.useConfigOnly=true", "var", variable), &io, error);
    if (line && io.said_no)
        fail(error, ERROR_CONFLICT,
             "git does not know who you are. Tell it with `git config --global user.name NAME` "
             "and `git config --global user.email ADDRESS`");
    return io.said_no ? NULL : g_steal_pointer(&line);
}

char *history_commit(const Git *git, const Git *person, const char *tree,
                     const char *const *parents, const char *message, GError **error)
{
    g_autofree char *author = identity(person, "GIT_AUTHOR_IDENT", error);
    g_autofree char *committer = author ? identity(person, "GIT_COMMITTER_IDENT", error) : NULL;
    if (!committer)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "tree %s\n", tree);
    for (; *parents; parents++)
        g_string_append_printf(text, "parent %s\n", *parents);
    g_string_append_printf(text, "author %s\ncommitter %s\n\n%s\n", author, committer, message);
    return git_line(git, STRV("hash-object", "-t", "commit", "-w", "--stdin"),
                    &(GitIo){.input = text}, error);
}

char *history_add_trailers(const Git *git, const char *message, const char *trailers,
                           GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(trailers, "\n", -1);
    g_strv_builder_add_many(builder, "interpret-trailers", "--no-divider", NULL);
    for (char **line = lines; *line && **line; line++)
        g_strv_builder_add_many(builder, "--trailer", *line, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(GString) text = g_string_append_c(g_string_new(message), '\n');
    return git_line(git, (const char *const *)arguments, &(GitIo){.input = text}, error);
}
