/* Single files and folders, by paths whose links are followed as any program's would be. Each of
 * these serves one of the requests in wire/guest_protocol.h. `rest` is what follows its path. */
#pragma once

#include "wire/archive.h"

bool entries_describe(Archive *archive, const char *path, Reader *rest);
bool entries_write(Archive *archive, const char *path, Reader *rest);
bool entries_make_folder(Archive *archive, const char *path, Reader *rest);
bool entries_move(Archive *archive, const char *path, Reader *rest);
bool entries_remove(Archive *archive, const char *path, Reader *rest);

/* One description. The status is all zeros for what is no longer there. */
bool entries_put(Archive *archive, const TreeNode *node, uint32_t change);
