/* Git at a remote, with a person's own credentials or a token. Nothing here prompts. */
#pragma once

#include "repo/repo.h"
#include "repo/url.h"

#define TOKEN_VARIABLE "PADDOCK_GIT_TOKEN"

/* What the engine adds to a person's own access. */
typedef struct Warrant Warrant;

struct Warrant {
    /* Their stored token for that one repository. `*ret` is NULL if they have none. */
    bool (*find_token)(const Warrant *warrant, const Url *url, char **ret, GError **error);
    /* If this is set, the access is confined: it speaks only HTTP and HTTPS, only through here, and
     * has none of this machine's settings or credentials. */
    const char *proxy;
    /* Fails if the proxy has turned a connection down. */
    bool (*check_proxy)(const Warrant *warrant, GError **error);
};

typedef struct {
    const char *const *variables;
    const char *folder; /* A checkout whose own settings apply too. May be NULL, like the next. */
    const char *token;
    const Wait *wait;
    const Warrant *warrant;
} Access;

typedef struct {
    Url *url;
    Access access;      /* Borrowed, but for the token, which is never a stored one. */
    char *token;        /* NULL if the person's own credentials are used. */
    char **environment; /* The only place from which git learns the token. */
} Remote;

/* Takes `url`. */
Remote *remote_new(Url *url, const Access *access, GError **error);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)

static inline bool remote_is_confined(const Remote *remote)
{
    return remote->access.warrant->proxy != NULL;
}

/* The name that goes with its token. */
const char *remote_user(const Remote *remote);

/* It gets a token that was given for the parent only if it is on the same host and port. */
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
