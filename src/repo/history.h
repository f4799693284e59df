/* How commits stand to each other, and the commits that are a person's own. */
#pragma once

#include "repo/git.h"

char *history_tree(const Git *git, const char *commit, GError **error);

/* Whether it is a partial clone, which has the files of its newest commit only. */
bool history_is_partial(const Git *git, bool *ret, GError **error);

/* The newest commit that `commit` shares with any of `others`. `*ret` is NULL if there is none. */
bool history_fork_point(const Git *git, const char *commit, const char *const *others, char **ret,
                        GError **error);

/* Those of `commits` that are not in another's history, in their order. */
char **history_tips(const Git *git, const char *const *commits, GError **error);

/* Author and committer are as git says with the settings of `person`. It is not signed. */
char *history_commit(const Git *git, const Git *person, const char *tree,
                     const char *const *parents, const char *message, GError **error);

/* `trailers` are lines. They join any that the message ends with. */
char *history_add_trailers(const Git *git, const char *message, const char *trailers,
                           GError **error);
