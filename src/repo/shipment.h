/* A parcel on its way from a server to a client: {base, applied, draft, outline}, the parcel's
 * pack, the outline's if there is one, and the LFS objects after a list of them. */
#pragma once

#include "repo/courier.h"
#include "repo/parcel.h"

typedef struct {
    Parcel *parcel;
    /* A whole tree, and a pack that has it without its files: enough to tell where a folder differs
     * from it. Both may be NULL. */
    char *outline, *outline_pack;
} Shipment;

/* `outline` is a tree of `repo`, or NULL. */
bool shipment_send(Courier *courier, const Repo *repo, const Parcel *parcel, const char *outline,
                   GError **error);

Shipment *shipment_receive(Courier *courier, const char *scratch, GError **error);
void shipment_free(Shipment *shipment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shipment, shipment_free)
