/* Workspaces. */
#pragma once

#include "base/json.h"
#include "store/store.h"

#define STATE_STARTING "starting"
#define STATE_ACTIVE "active"
#define STATE_PAUSED "paused"
#define STATE_ERROR "error"
#define STATE_DYING "dying"
#define STATE_ENDED "ended"
#define STATE_DEAD "dead"

typedef struct {
    char *id, *name, *team_id, *person_id, *project_id, *created_at, *state, *provider;
    char *folder;    /* The project's, or "". */
    char *subfolder; /* Where commands start, relative to it. */
    char *branch;    /* A full ref, or NULL. */
    char *head;      /* The commit that the work is based on, or "" until it is fetched. */
    char *checkout;  /* The commit of the sandbox's lowest layer: `head`, until that is moved. */
    /* `head` plus uncommitted work; that plus what was kept; and the draft at the last apply. */
    char *base_tree, *draft_tree, *applied_tree;
    char *excludes;
    char *variables;     /* From --env, as JSON. */
    char *choices;       /* As JSON; see engine/choices.h. */
    char *image_id;      /* NULL for the host's tools. */
    char *error_message; /* Why it could not start, or NULL. */

    /* Any of these may be NULL. Branches are short names. */
    char *remote;                      /* Its URL, with no password, unless it began as a folder. */
    char *base_branch;                 /* What `sync` follows. */
    char *push_branch;                 /* If one was named. */
    char *pushed_commit, *pushed_tree; /* That branch's tip, as last pushed or fetched. */
    char *upload;                      /* The folder's path on the machine that uploaded it. */
    char *conflicts; /* As JSON: the paths that the last `sync` could not merge. */
    char *pool_key;  /* Set if asking for the same again gives this workspace. */

    bool head_in_mirror;
    gint64 active_ms;
    gint64 disk_bytes; /* 0 if that is not known. */
} WorkspaceRow;

void workspace_row_free(WorkspaceRow *row);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkspaceRow, workspace_row_free)

/* ERROR_CONFLICT if the name is taken. */
bool store_add_workspace(Store *store, const WorkspaceRow *row, GError **error);
bool store_remove_workspace(Store *store, const char *id, GError **error);

WorkspaceRow *store_workspace(Store *store, const char *id, GError **error);

/* The team's rows with that name or, failing that, an id that begins so. */
GPtrArray *store_match_workspaces(Store *store, const char *team_id, const char *text,
                                  GError **error);

/* Oldest first. A NULL team is every team. */
GPtrArray *store_workspaces(Store *store, const char *team_id, GError **error);

/* [{state, count}], of every team. */
json_t *store_count_workspaces(Store *store, GError **error);
gint64 store_count_team_workspaces(Store *store, const char *team_id, const char *except_person_id);

bool store_set_state(Store *store, const char *id, const char *state, const char *error_message,
                     bool durable, GError **error);
void store_add_active_time(Store *store, const char *id, gint64 ms);
/* It is kept only while the files cannot change, which is until the state does. */
void store_note_disk(Store *store, const char *id, gint64 bytes);

/* These are durable. The objects must be on disk already. */
bool store_set_draft(Store *store, const char *id, const char *tree, GError **error);
bool store_set_applied(Store *store, const char *id, const char *tree, GError **error);
bool store_set_choices(Store *store, const char *id, const char *choices, GError **error);
