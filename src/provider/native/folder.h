/* A native sandbox's folder on the host: its files, and how they lie on what it starts from. */
#pragma once

#include "provider/provider.h"

typedef struct {
    uid_t uid;
    gid_t gid;
} Owner;

/* Who a sandbox is on the host. */
Owner owner_of_sandboxes(const Settings *settings);
/* Such a sandbox makes files that are root's. */
bool owner_writes_as_root(const MachineSpec *spec);
bool owner_adopt(const char *tree, const Settings *settings, GError **error);

typedef struct {
    bool project_is_layer, root_is_layer; /* Otherwise each is a whole copy. */
    bool may_give_way;                    /* To copies, should overlayfs fail. */
} Layout;

/* A folder that has files already keeps the layout that it began with. */
Layout layout_choose(const MachineSpec *spec);
/* Copies the image, if that layout needs a copy and the folder lacks one. It comes first. */
bool layout_copy_root(const MachineSpec *spec, const Layout *layout, const Wait *wait,
                      GError **error);
bool layout_prepare(const char *folder, const Layout *layout, const Owner *owner, GError **error);

/* For Provider.copy_files. */
bool layout_copy(const char *from, const char *to, const Wait *wait, GError **error);
/* For Provider.take_layer. What was written to an image's root goes into the layer too. */
bool layout_take(const char *folder, const char *layer, GError **error);
