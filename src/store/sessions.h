/* Sessions and their turns. */
#pragma once

#include "store/store.h"

typedef struct {
    char *id, *workspace_id, *harness;
    char *model;            /* NULL for the agent's own default. */
    char *agent_session_id; /* `id` at first, until the agent starts afresh under another. */
    char *last_active;
    char *conversation_tree; /* The agent's own files as last saved, or NULL. */
    gint64 turn_count;
    gint64 running_turn; /* Its id, or 0. */
} SessionRow;

void session_row_free(SessionRow *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SessionRow, session_row_free)

/* Latest first. */
GPtrArray *store_sessions(Store *store, const char *workspace_id, GError **error);

/* Those of every workspace that have a turn with no end. */
GPtrArray *store_running_sessions(Store *store, GError **error);

/* Adds or updates the session, and begins a turn in it. */
bool store_begin_turn(Store *store, const SessionRow *session, const char *person_id,
                      gint64 *ret_turn, GError **error);

/* Durable. Notes the workspace's draft as the turn's. `conversation_tree` may be NULL. */
bool store_end_turn(Store *store, const SessionRow *session, gint64 turn,
                    const char *conversation_tree, GError **error);
