/* Sessions and their turns. */
#pragma once

#include "base/json.h"
#include "store/store.h"

typedef struct {
    char *id, *workspace_id, *harness;
    char *model;            /* NULL for the agent's own default. */
    char *file_key;         /* The id that it began with, which a fork keeps. */
    char *agent_session_id; /* That key at first, until the agent says another. */
    char *last_active;
    char *title;             /* The start of its first message, or NULL. */
    char *conversation_tree; /* The agent's own files as last saved, or NULL. */
    gint64 turn_count;       /* Less those that were undone. */
    gint64 running_turn;     /* Its id, or 0. */
    gint64 queued;           /* Messages that await their turn, in some engine's memory. */
} SessionRow;

void session_row_free(SessionRow *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SessionRow, session_row_free)

SessionRow *store_session(Store *store, const char *id, GError **error);
/* Latest first. */
GPtrArray *store_sessions(Store *store, const char *workspace_id, GError **error);
/* Those of every workspace that have a turn with no end, or a queued message. */
GPtrArray *store_running_sessions(Store *store, GError **error);

/* Adds it if need be, and makes it the latest. */
bool store_touch_session(Store *store, const SessionRow *session, GError **error);
/* Adds one that lasts even with no turn. It is ERROR_CONFLICT if any workspace has that id. */
bool store_declare_session(Store *store, const SessionRow *session, GError **error);
#define SESSION_HAS_BEGUN "a conversation keeps its harness once it has had a message"
/* With the model. It is ERROR_CONFLICT once it has had a turn. */
bool store_set_session_harness(Store *store, const char *id, const SessionRow *like,
                               GError **error);
/* Unless it has a title. */
void store_title_session(Store *store, const char *id, const char *prompt);
bool store_set_agent_session(Store *store, const SessionRow *session, GError **error);
void store_set_session_model(Store *store, const char *id, const char *model);
void store_count_queued(Store *store, const char *id, gint64 change);
/* If it never had a turn, and was not declared. */
void store_remove_unused_session(Store *store, const char *id);
/* With their turns, under new ids. */
bool store_copy_sessions(Store *store, const char *from_workspace, const char *to_workspace,
                         GError **error);

typedef struct {
    gint64 id, number; /* The second counts from 1 in its workspace. */
    char *session_id;
    /* The draft before and after its work was kept. The first is NULL if it never was. */
    char *before_tree, *draft_tree;
    /* The same for the sandbox's files, if they began with changes that were not kept. */
    char *files_before, *files_after;
    bool is_undone;
} TurnRow;

void turn_row_free(TurnRow *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TurnRow, turn_row_free)

/* Oldest first. */
GPtrArray *store_turns(Store *store, const char *workspace_id, GError **error);

bool store_begin_turn(Store *store, const SessionRow *session, const char *person_id,
                      gint64 *ret_id, gint64 *ret_number, GError **error);

/* Any that is NULL is left as it was, and so is a `before` that has been set. */
typedef struct {
    const char *before, *draft, *files_before, *files_after, *conversation;
} TurnTrees;

bool store_set_turn_trees(Store *store, gint64 turn, const TurnTrees *trees, GError **error);
/* EVENT_TURN_ENDED with that message, after an EVENT_ERROR if it tells of one. */
bool store_log_ending(Store *store, const SessionRow *session, const json_t *ending,
                      GError **error);

/* These are durable. The turn ends and its ending is logged, or neither. */
bool store_end_turn(Store *store, const SessionRow *session, gint64 turn, const TurnTrees *trees,
                    const json_t *ending, GError **error);
/* At one stroke: the workspace has `draft`, and the session is as the turn before left it. */
bool store_undo_turn(Store *store, const char *workspace_id, const TurnRow *turn, const char *draft,
                     GError **error);

/* An errand that came as a message has no session or turn, and only this says that it is open. */
void store_note_errand(Store *store, const char *workspace_id, bool is_open);
/* The ids of the workspaces that have one. */
GPtrArray *store_open_errands(Store *store);
