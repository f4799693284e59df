/* What a new workspace, or a throw-away sandbox, starts from. */
#pragma once

#include "engine/caller.h"
#include "engine/images.h"
#include "repo/repo.h"
#include "repo/url.h"
#include "store/workspaces.h"

/* Stored with the choices: --base as it was given, and the tip of a folder's continued branch. */
#define CHOICE_BASE "base"
#define CHOICE_OWN_TIP "own_tip"

/* For a sandbox that makes an image, and so has uid 0 inside. */
typedef struct {
    const char *root;          /* What it changes, or NULL for the host's tools. */
    const json_t *description; /* Of the image so far. */
    GHashTable *programs;      /* To be lent to it: name to a path on the host. */
} Builder;

/* Any of the pointers may be NULL. */
typedef struct {
    char *name, *base, *provider;
    char *folder;     /* Or a remote's URL. */
    char **variables; /* NAME=VALUE */
    bool is_empty;
    bool is_lazy;         /* It has no sandbox until something needs one. */
    bool defers_fetch;    /* A remote is not asked, and the row has no files yet. */
    const json_t *params; /* For choices_new(), and image, branch, depth and git_token. */
    const Builder *builder;
    const char *deferred_id; /* The workspace whose deferred fetch this is, or NULL. */
} OriginOptions;

void origin_options_clear(OriginOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OriginOptions, origin_options_clear)

typedef struct {
    Engine *engine;
    WorkspaceRow *row; /* Not in the store, and with no name yet. */
    Repo *repo;
    Image *image;
    json_t *left_out;
    char *included;    /* An upload's tree of included files, or NULL. */
    bool is_committed; /* Its base is known to be its commit's own tree. */
    /* Unless this is set by the time it is freed, a project that nothing else uses is removed. */
    bool was_used;
} Origin;

/* Fetches the remote, or captures the folder and takes it in. `own_drafts` is as for repo_open().
 * With that and `is_empty` there is no repository at all, and `repo` is NULL. */
Origin *origin_prepare(Engine *engine, const Caller *caller, const OriginOptions *options,
                       const char *own_drafts, GError **error);
void origin_free(Origin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origin, origin_free)

/* Pins all that the workspace starts from. */
bool origin_pin(const Origin *origin, const Wait *wait, GError **error);

/* Refuses what origin_prepare() would, as far as the options alone tell. It is for the caller's own
 * process, and needs no more of `engine` than its state folder and its settings file. */
bool origin_foresee(const Engine *engine, const Caller *caller, const OriginOptions *options,
                    GError **error);

/* `*ret` is NULL unless the options name a remote: a URL, or a bare repository's path. */
bool origin_url(const Caller *caller, const OriginOptions *options, Url **ret, GError **error);

/* Each must be NAME=VALUE, and none a model key. `variables` may be NULL. */
bool origin_check_variables(char **variables, GError **error);

/* The one that was `given`, or the URL's, or the caller's variable. NULL if there is none. */
const char *origin_token(const Caller *caller, const char *given, const Url *url);

/* Git with the caller's settings, in the workspace's folder if it has one. */
Git origin_user_git(const Caller *caller, const WorkspaceRow *row);

static inline bool origin_is_fetched(const WorkspaceRow *row)
{
    return *row->head != '\0';
}

/* The repositories of a workspace that exists. */
Repo *origin_open_repo(Engine *engine, const WorkspaceRow *row, GError **error);

/* Removes the project's repositories if no workspace and no other Repo uses them. */
void origin_discard_unused(Engine *engine, Repo *repo, const char *project_id);
