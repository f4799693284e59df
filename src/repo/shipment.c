#include "repo/shipment.h"

#include <fcntl.h>

#include "repo/lfs.h"
#include "repo/vetting.h"
#include "wire/tree.h"

void shipment_free(Shipment *shipment)
{
    if (!shipment)
        return;
    parcel_free(shipment->parcel);
    g_free(shipment->outline);
    g_free(shipment->outline_pack);
    g_free(shipment);
}

static bool send_outline(Courier *courier, const Repo *repo, const Parcel *parcel, const char *tree,
                         GError **error)
{
    Git git = repo_git(repo, courier->wait);
    g_autofree char *pack = g_build_filename(parcel->scratch->path, "outline.pack", NULL);
    g_autoptr(GString) revisions = g_string_append_c(g_string_new(tree), '\n');
    return git_run(&git,
                   STRV("pack-objects", "--quiet", "--revs", "--stdout", "--window=0",
                        "--filter=blob:none"),
                   &(GitIo){.input = revisions, .output_file = pack}, error) &&
           courier_send_file(courier, pack, error);
}

static VisitResult list_object(void *oids, const TreeNode *node)
{
    if (S_ISLNK(node->status.st_mode))
        g_string_append_printf(oids, "%s\n", node->name);
    return VISIT_CONTINUE;
}

static bool send_lfs_objects(Courier *courier, const char *store, GError **error)
{
    g_autoptr(GString) oids = g_string_new(NULL);
    if (store)
        tree_walk(AT_FDCWD, store, NULL, list_object, oids);
    if (!courier_send_lines(courier, oids, error))
        return false;
    char *line;
    for (gsize at = 0; (line = courier_next_line(oids, &at));) {
        g_autofree char *oid = line, *file = lfs_object_path(store, oid);
        if (!courier_send_file(courier, file, error))
            return false;
    }
    return true;
}

bool shipment_send(Courier *courier, const Repo *repo, const Parcel *parcel, const char *outline,
                   GError **error)
{
    return courier_say(courier,
                       json_pack("{ss ss ss ss?}", "base", parcel->base, "applied", parcel->applied,
                                 "draft", parcel->draft, "outline", outline),
                       error) &&
           courier_send_file(courier, parcel->pack, error) &&
           (!outline || send_outline(courier, repo, parcel, outline, error)) &&
           send_lfs_objects(courier, parcel->lfs_store, error);
}

static bool read_trees(Shipment *shipment, const json_t *message, GError **error)
{
    Parcel *parcel = shipment->parcel;
    const struct {
        const char *name;
        char **place;
    } trees[] = {{"base", &parcel->base},
                 {"applied", &parcel->applied},
                 {"draft", &parcel->draft},
                 {"outline", &shipment->outline}};
    for (size_t i = 0; i < G_N_ELEMENTS(trees); i++) {
        const char *id;
        if (!courier_read_id(message, trees[i].name, trees[i].place != &shipment->outline, &id,
                             error))
            return false;
        *trees[i].place = g_strdup(id);
    }
    return true;
}

/* Alone, so that it must be whole. Only fsck sees a tree that has one name twice. */
static bool vet(const Parcel *parcel, const Wait *wait, GError **error)
{
    g_autofree char *git_dir = g_build_filename(parcel->scratch->path, "vetted.git", NULL);
    return git_create(git_dir, repo_format_of(parcel->base), NULL, false, error) &&
           vetting_index(&(Git){.git_dir = git_dir, .wait = wait}, parcel->pack, error);
}

Shipment *shipment_receive(Courier *courier, const char *scratch, GError **error)
{
    g_autoptr(Shipment) shipment = g_new0(Shipment, 1);
    Parcel *parcel = shipment->parcel = g_new0(Parcel, 1);
    parcel->scratch = scratch_new(scratch, error);
    g_autoptr(json_t) message = parcel->scratch ? courier_hear(courier, error) : NULL;
    if (!message || !read_trees(shipment, message, error))
        return NULL;
    const char *folder = parcel->scratch->path;
    parcel->pack = g_build_filename(folder, "draft.pack", NULL);
    shipment->outline_pack =
        shipment->outline ? g_build_filename(folder, "outline.pack", NULL) : NULL;
    if (!courier_receive_file(courier, parcel->pack, NULL, error) ||
        (shipment->outline && !courier_receive_file(courier, shipment->outline_pack, NULL, error)))
        return NULL;
    g_autoptr(GString) oids = courier_receive_lines(courier, true, error);
    parcel->lfs_store = oids && oids->len ? g_build_filename(folder, "lfs", NULL) : NULL;
    return oids && vetting_receive_lfs(courier, oids, parcel->lfs_store, error) &&
                   vet(parcel, courier->wait, error)
               ? g_steal_pointer(&shipment)
               : NULL;
}
