/* A watch on a folder. Its feed's `about` is {id, path}, and its events are "watch.change", as
 * entry_next_change() has them. It ends only by failing, as it does once the folder is gone. */
#pragma once

#include "engine/feed.h"

Feed *watch_start(const Lease *lease, const Caller *caller, const char *path, bool is_recursive,
                  GError **error);
