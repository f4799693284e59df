/* Submodules. Their commits lie in the project's own mirror, so a sandbox borrows them too. */
#pragma once

#include "repo/repo.h"

typedef struct {
    char *path;    /* From the top of the project, like the next. */
    char *git_dir; /* Where a sandbox has it. */
    char *commit;
    char *url; /* As .gitmodules has it. NULL if that has none, or says not to update it. */
    guint depth;
} Module;

/* Those directly in `tree`, which is that of `parent` or, if that is NULL, the project's. */
GPtrArray *modules_in(const Git *git, const char *tree, const Module *parent, GError **error);

/* Those at any depth whose commits the mirror has, each before its own. */
GPtrArray *modules_present(const Repo *repo, const char *tree, const Wait *wait, GError **error);

const Module *modules_find(const GPtrArray *modules, const char *path);

/* No more are fetched or written. A few commits could name each other a million times over. */
#define MODULES_MAX 1000
