/* From a folder into an archive. None of these finishes the archive. */
#pragma once

#include "wire/archive.h"

/* The top entry of a copy. The receiver chooses the real name, so the sender cannot. */
#define COPY_LABEL "item"

/* Everything in `name`, as tree_walk() takes it. Sockets, pipes and devices are left out. */
bool pack_tree(Archive *archive, int parent, const char *name, const char *label);

/* The file or folder at `path`, as cp(1) would take it, under COPY_LABEL. Any .git in it is
 * left out: on the way in it may hold credentials, and on the way out hooks. */
bool pack_copy(Archive *archive, const char *path);

/* All in the folder that is our own user's, even where its mode locks us out. */
bool pack_own(Archive *archive, const char *path);

/* One file or link: nothing if it is absent or a folder, ENTRY_UNREADABLE if it cannot be read. */
bool pack_path(Archive *archive, int root, const char *path);

/* The status of every file and link under `root`, outside its own .git. The top layer of an
 * overlay also yields ENTRY_HIDDEN for what was deleted or replaced. */
bool pack_listing(Archive *archive, int root, bool is_layer);

/* The status of whatever is directly in `root`. */
bool pack_children(Archive *archive, int root);
