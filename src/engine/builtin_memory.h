/* What the builtin agent knows before any sandbox is open: its history and its instructions. Both
 * come out of the engine's own repository.
 *
 * The history is a tree of pieces in the order of their names. Each is {from, messages}, and
 * replaces all from that message on. So saving after a step costs that step, and not the whole. */
#pragma once

#include "engine/work.h"
#include "harness/builtin/history.h"

typedef struct {
    Work *work;
    WorkspaceRow *row;
    Repo *repo;
    History history;
    GString *listing; /* Of the pieces, as git-mktree(1) takes it. */
    guint pieces;
} Memory;

bool memory_open(Memory *memory, Work *work, GError **error);
void memory_clear(Memory *memory);

/* Pins the history, and makes it the turn's. */
bool memory_save(Memory *memory, GError **error);

/* Appends the draft's AGENTS.md, or else CLAUDE.md, of each folder from the top to where commands
 * start, each cut to `limit` bytes. */
void memory_add_rules(const Memory *memory, GString *instructions, size_t limit);
