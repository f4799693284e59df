/* The files that a new sandbox is given through its guest. */
#pragma once

#include "engine/box.h"

/* In the folder of a sandbox whose project was copied in. */
#define BASELINE_FILE "baseline"

/* The project as the row's draft has it, what was included, and the home folder. */
bool box_fill(Box *box, const BoxSpec *spec, const Wait *wait, GError **error);
/* Puts its layer under the files that it has, in place of any other. */
bool box_change_layer(Box *box, const BoxSpec *spec, const Wait *wait, GError **error);
/* How the project's files stood when they were the checkout's and no more. */
Snapshot *box_baseline(Box *box, GError **error);
/* Changes the files under `root` inside from those of one tree to those of another. */
bool box_write_tree(Box *box, const Repo *repo, const char *root, const char *from, const char *to,
                    const Wait *wait, GError **error);
/* Has the sandbox's own git move its HEAD and index to the row's head. No file changes. */
bool box_move_head(Box *box, const WorkspaceRow *row, const Repo *repo, const Wait *wait,
                   GError **error);
