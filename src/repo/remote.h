/* Git at a remote, with a person's own credentials or a token. Nothing here prompts. */
#pragma once

#include "repo/repo.h"
#include "repo/url.h"

#define TOKEN_VARIABLE "PADDOCK_GIT_TOKEN"

typedef struct {
    const char *const *variables;
    const char *folder; /* A checkout whose own settings apply too. May be NULL, like the next. */
    const char *token;
    const Wait *wait;
} Access;

typedef struct {
    Url *url;
    Access access;      /* Borrowed, but for the token. */
    char *token;        /* NULL if the person's own credentials are used. */
    char **environment; /* The only place from which git learns the token. */
} Remote;

/* Takes `url`. */
Remote *remote_new(Url *url, const Access *access, GError **error);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)

/* It gets the parent's token only if it is on the same host and port. */
Remote *remote_of_module(const Remote *parent, const char *text, GError **error);

/* Runs git, and explains a failure as "cannot `action` URL". `git_dir` may be NULL. */
bool remote_run(const Remote *remote, const char *git_dir, const char *action,
                const char *const *arguments, GError **error);

/* Under this key, remote_list() has the ref that HEAD stands for. */
#define REMOTE_DEFAULT "default"

/* Ref to commit, for its branches and, `with_tags`, its tags and HEAD. */
GHashTable *remote_list(const Remote *remote, bool with_tags, GError **error);

/* In such a list. NULL if it has none, or `branch` is NULL. */
const char *remote_tip(GHashTable *refs, const char *branch);

/* Never forces. A refusal is ERROR_CONFLICT if the branch has other commits. */
bool remote_push(const Remote *remote, const Repo *repo, const char *commit, const char *branch,
                 GError **error);
