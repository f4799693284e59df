#include "engine/conversation.h"

#include <string.h>

#include "engine/fill.h"
#include "engine/origin.h"
#include "policy/names.h"
#include "repo/staging.h"
#include "sandbox/transfer.h"

/* A folder that the agent never made, or has made useless, is empty. Any other failure must not
 * pass for that, or a turn would count as saved without its conversation. */
static Snapshot *list_folder(const Lease *lease, const Harness *harness, GError **error)
{
    if (!harness->conversation_folder)
        return snapshot_empty();
    g_autofree char *folder = g_build_filename(SANDBOX_HOME, harness->conversation_folder, NULL);
    g_autoptr(GError) cause = NULL;
    Snapshot *listing = snapshot_take_folder(lease->box->sandbox, folder, &wait_forever, &cause);
    if (listing)
        return listing;
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES)
        return snapshot_empty();
    fail_with(error, &cause);
    return NULL;
}

Snapshot *conversation_survey(const Lease *lease, const Harness *harness)
{
    Snapshot *listing = list_folder(lease, harness, NULL);
    return listing ? listing : snapshot_empty();
}

static bool is_of(const SessionRow *session, const char *path)
{
    return strstr(path, session->agent_session_id) || strstr(path, session->file_key);
}

/* Paths from the home folder. */
static GHashTable *find_files(const Lease *lease, const Harness *harness, const SessionRow *session,
                              GError **error)
{
    g_autoptr(Snapshot) listing = list_folder(lease, harness, error);
    if (!listing)
        return NULL;
    GHashTable *files = string_set_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, listing);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (is_of(session, path) && name_fits_draft(path))
            g_hash_table_add(files, g_build_filename(harness->conversation_folder, path, NULL));
    return files;
}

static bool is_anothers(const GPtrArray *sessions, const SessionRow *own, const char *path)
{
    for (guint i = 0; sessions && i < sessions->len; i++)
        if (!g_str_equal(((SessionRow *)sessions->pdata[i])->id, own->id) &&
            is_of(sessions->pdata[i], path))
            return true;
    return false;
}

char *conversation_find_latest(const Lease *lease, const Harness *harness,
                               const SessionRow *session, Snapshot *before)
{
    g_autoptr(Snapshot) after = conversation_survey(lease, harness);
    g_autoptr(GHashTable) changed = snapshot_changes(before, after);
    g_autoptr(GPtrArray) sessions =
        store_sessions(lease->workspace->engine->store, session->workspace_id, NULL);
    char *latest = NULL;
    guint64 written = 0;
    g_autoptr(GPtrArray) paths = string_set_sorted(changed); /* Two can have the same time. */
    for (guint i = 0; harness->session_of_file && i < paths->len; i++) {
        const char *path = paths->pdata[i];
        const Entry *entry = g_hash_table_lookup(after, path);
        char *id = entry && entry->modified_ns >= written && !is_anothers(sessions, session, path)
                       ? harness->session_of_file(path)
                       : NULL;
        if (id) {
            g_free(latest);
            latest = id;
            written = entry->modified_ns;
        }
    }
    return latest;
}

bool conversation_forget(const Lease *lease, const Harness *harness, const SessionRow *session,
                         GError **error)
{
    agent_free(box_take_agent(lease->box, session->id));
    g_autoptr(GHashTable) files = find_files(lease, harness, session, error);
    auto_archive Archive archive = {.fd = -1};
    if (!files || !transfer_open(lease->box->sandbox, GUEST_PUT, SANDBOX_HOME, NULL, &wait_forever,
                                 &archive, error))
        return false;
    bool written = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *path; written && g_hash_table_iter_next(&each, &path, NULL);)
        written = archive_put_name(&archive, ENTRY_REMOVE, path);
    return transfer_confirm(&archive, written, error);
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
        session->turn_count ? find_files(lease, harness, session, error) : string_set_new();
    if (!files)
        return false;
    /* An agent whose files are not known can only be asked to try. */
    *ret_exists =
        g_hash_table_size(files) || (!harness->conversation_folder && session->turn_count);
    if (*ret_exists || !session->conversation_tree)
        return true;
    g_autoptr(Repo) repo = open_repo(lease->workspace, error);
    if (!repo || !box_write_tree(lease->box, repo, SANDBOX_HOME, repo_empty_tree(repo),
                                 session->conversation_tree, &wait_forever, error))
        return false;
    /* What was saved may be from before the agent started afresh. */
    g_autoptr(GHashTable) restored = find_files(lease, harness, session, error);
    *ret_exists = restored && g_hash_table_size(restored);
    return restored != NULL;
}

bool conversation_save(const Lease *lease, const Harness *harness, const SessionRow *session,
                       char **ret_tree, GError **error)
{
    const Wait *wait = &wait_forever;
    g_autoptr(GHashTable) files = find_files(lease, harness, session, error);
    if (!files || !g_hash_table_size(files))
        return files != NULL;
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
