#include "sandbox/lending.h"

#include <fcntl.h>

#include "base/files.h"
#include "sandbox/entries.h"
#include "sandbox/snapshot.h"
#include "sandbox/transfer.h"
#include "wire/pack.h"
#include "wire/scope.h"

#define ARRIVING ".arriving"

typedef struct {
    Archive *archive;
    int root;
    Snapshot *present;
} Shipment;

/* An object's name says all about it, unless its sandbox ended while it was being written. */
static bool is_present(const Shipment *shipment, const TreeNode *node)
{
    const Entry *there = g_hash_table_lookup(shipment->present, node->path);
    return there && there->size == (uint64_t)node->status.st_size;
}

/* The indexes over several packs change, and are not needed. */
static VisitResult put_if_new(void *data, const TreeNode *node)
{
    const Shipment *shipment = data;
    if (g_str_equal(node->path, "info") || g_str_has_prefix(node->name, "multi-pack-index") ||
        g_str_has_prefix(node->name, "tmp") || is_present(shipment, node))
        return VISIT_SKIP;
    return pack_path(shipment->archive, shipment->root, node->path) ? VISIT_CONTINUE : VISIT_FAIL;
}

bool sandbox_send_history(Sandbox *sandbox, const char *history, const Wait *wait, GError **error)
{
    g_autoptr(Snapshot) present = snapshot_take_folder(sandbox, SANDBOX_HISTORY, wait, error);
    auto_close int root = present ? folder_open(history, error) : -1;
    auto_archive Archive archive = {.fd = -1};
    if (root < 0 ||
        !transfer_open(sandbox, GUEST_PUT, SANDBOX_HISTORY, NULL, wait, &archive, error))
        return false;
    bool is_sent = archive_put_name(&archive, ENTRY_FOLDER, "info") &&
                   tree_walk(root, ".", NULL, put_if_new, &(Shipment){&archive, root, present});
    return transfer_confirm(&archive, is_sent, error);
}

bool sandbox_send_programs(Sandbox *sandbox, GHashTable *programs, const char *last,
                           const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(sandbox, GUEST_PUT, SANDBOX_PROGRAMS, NULL, wait, &archive, error))
        return false;
    bool is_sent = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, programs);
    for (void *name, *path; is_sent && g_hash_table_iter_next(&each, &name, &path);)
        is_sent = g_str_equal(name, last) || pack_tree(&archive, AT_FDCWD, path, name);
    is_sent =
        is_sent && pack_tree(&archive, AT_FDCWD, g_hash_table_lookup(programs, last), ARRIVING);
    g_autofree char *place = g_build_filename(SANDBOX_PROGRAMS, last, NULL);
    return transfer_confirm(&archive, is_sent, error) &&
           entry_move(sandbox, SANDBOX_PROGRAMS "/" ARRIVING, place, wait, error);
}
