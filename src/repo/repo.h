/* The engine's two repositories for a project.
 *
 * The mirror holds committed history, arrives only by `git fetch`, and is lent to sandboxes. Drafts
 * and uncommitted work go to a second repository, which borrows from the mirror and which no
 * sandbox sees. Copying the user's .git instead would lend out their stashes too. */
#pragma once

#include "repo/capture.h"

/* Each commit that was fetched has a ref here, under its own id. */
#define MIRROR_COMMITS "refs/bases/"

/* The start of a fetch into the mirror, whatever the user's settings say. */
#define MIRROR_FETCH                                                                               \
    "-c", "fetch.writeCommitGraph=false", "fetch", "--quiet", "--no-prune",                        \
        "--no-write-fetch-head", "--no-recurse-submodules"

typedef struct {
    char *folder, *mirror, *drafts, *format;
    char *scratch;
    int in_use; /* A shared lock on `folder`. */
} Repo;

/* Opens or creates them under `parent`. With `own_drafts`, that folder takes the second
 * repository's place, unsynced, for work that will be thrown away. */
Repo *repo_open(const char *parent, const char *project_id, const char *format,
                const char *own_drafts, const char *scratch, GError **error);
void repo_free(Repo *repo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repo, repo_free)

/* Git on the drafts, through which history shows too. */
static inline Git repo_git(const Repo *repo, const Wait *wait)
{
    return (Git){.git_dir = repo->drafts, .wait = wait};
}

/* The hash that an object id of this length comes from. */
const char *repo_format_of(const char *id);

/* Excludes other writers of the mirror and the checkouts, until the descriptor is closed. */
int repo_lock(const Repo *repo, const Wait *wait, GError **error);

/* Whether no other Repo of its project is open. If so none opens; if not, it loses its share. */
bool repo_claim(Repo *repo);

/* Whether the mirror has been given this very commit. */
bool repo_has_commit(const Repo *repo, const char *commit);

/* The commits at which the mirror's history ends, as .git/shallow has them, or NULL. */
char *repo_shallow(const Repo *repo);

/* From the checkout that is the work tree of `user`. */
bool repo_fetch_local(const Repo *repo, const Git *user, const char *commit, bool with_tags,
                      GError **error);

/* Takes in a capture's history and pack. */
bool repo_import(const Repo *repo, const Capture *capture, const Wait *wait, GError **error);

/* Git knows this tree without its being stored. */
const char *repo_empty_tree(const Repo *repo);

/* A commit to stand for a tree that has no history. The same tree gives the same commit. */
char *repo_first_commit(const Repo *repo, const char *tree, const Wait *wait, GError **error);

/* The same for an empty remote. It is put in the mirror, which the sandbox is thus lent in time for
 * the remote's first real commit. */
char *repo_empty_commit(const Repo *repo, const Wait *wait, GError **error);

/* Keeps an object from being pruned while its workspace exists. On return both are on disk. */
bool repo_pin(const Repo *repo, const char *workspace_id, const char *object, const Wait *wait,
              GError **error);
bool repo_pin_all(const Repo *repo, const char *workspace_id, const char *const *objects,
                  const Wait *wait, GError **error);
/* With a NULL `object`, whether anything is. */
bool repo_is_pinned(const Repo *repo, const char *workspace_id, const char *object);
void repo_unpin(const Repo *repo, const char *workspace_id, const char *object);
void repo_unpin_all(const Repo *repo, const char *workspace_id);
bool repo_copy_pins(const Repo *repo, const char *from_id, const char *to_id, const Wait *wait,
                    GError **error);
