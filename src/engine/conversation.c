#include "engine/conversation.h"

#include <string.h>

#include "engine/fill.h"
#include "engine/origin.h"
#include "policy/names.h"
#include "repo/staging.h"
#include "sandbox/transfer.h"

/* Paths from the home folder. A folder that cannot be listed is one that the agent never made. */
static GHashTable *find_files(const Lease *lease, const Harness *harness, const SessionRow *session)
{
    g_autofree char *folder = g_build_filename(SANDBOX_HOME, harness->conversation_folder, NULL);
    g_autoptr(Snapshot) listing =
        snapshot_take_folder(lease->box->sandbox, folder, &wait_forever, NULL);
    GHashTable *files = string_set_new();
    if (!listing)
        return files;
    GHashTableIter each;
    g_hash_table_iter_init(&each, listing);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (strstr(path, session->agent_session_id) && name_fits_draft(path))
            g_hash_table_add(files, g_build_filename(harness->conversation_folder, path, NULL));
    return files;
}

static Repo *open_repo(const Workspace *workspace, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    return row ? origin_open_repo(workspace->engine, row, error) : NULL;
}

bool conversation_restore(const Lease *lease, const Harness *harness, const SessionRow *session,
                          bool *ret_exists, GError **error)
{
    g_autoptr(GHashTable) files =
        session->turn_count ? find_files(lease, harness, session) : string_set_new();
    *ret_exists = g_hash_table_size(files);
    if (*ret_exists || !session->conversation_tree)
        return true;
    g_autoptr(Repo) repo = open_repo(lease->workspace, error);
    if (!repo || !box_write_tree(lease->box, repo, SANDBOX_HOME, repo_empty_tree(repo),
                                 session->conversation_tree, &wait_forever, error))
        return false;
    /* What was saved may be from before the agent started afresh. */
    g_autoptr(GHashTable) restored = find_files(lease, harness, session);
    *ret_exists = g_hash_table_size(restored);
    return true;
}

bool conversation_save(const Lease *lease, const Harness *harness, const SessionRow *session,
                       char **ret_tree, GError **error)
{
    const Wait *wait = &wait_forever;
    g_autoptr(GHashTable) files = find_files(lease, harness, session);
    if (!g_hash_table_size(files))
        return true;
    g_autoptr(Repo) repo = open_repo(lease->workspace, error);
    g_autoptr(Scratch) staging = repo ? scratch_new(repo->scratch, error) : NULL;
    g_autoptr(GHashTable) fetched = staging
                                        ? transfer_fetch(lease->box->sandbox, SANDBOX_HOME, files,
                                                         staging->path, NULL, wait, error)
                                        : NULL;
    if (!fetched)
        return false;
    Git git = repo_git(repo, wait);
    g_autoptr(Listing) none = listing_new();
    g_autoptr(Listing) stored = staging_store(repo, staging->path, fetched, none, wait, error);
    g_autofree char *tree = stored ? tree_edit(&git, NULL, stored, error) : NULL;
    if (!tree || !repo_pin(repo, lease->workspace->id, tree, wait, error))
        return false;
    *ret_tree = g_steal_pointer(&tree);
    return true;
}
