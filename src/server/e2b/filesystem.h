/* envd's service filesystem.Filesystem. */
#pragma once

#include "server/e2b/inquiry.h"

Answerer filesystem_stat, filesystem_list, filesystem_make_folder, filesystem_move;
Answerer filesystem_remove, filesystem_watch;
Answerer filesystem_create_watcher, filesystem_get_events, filesystem_remove_watcher;
