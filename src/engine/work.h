/* One run of a turn, from its first event to its last. Only the turn's own thread changes this. */
#pragma once

#include "engine/keep.h"
#include "engine/turn.h"

struct Work {
    Turn *turn;
    SessionRow *session;
    Gate *gate;
    Grant *grant;        /* The session's, with the caller's keys. */
    GArray *attachments; /* Of Attachment. */
    Usage used_before;   /* By the session. */
    gint64 id, number;   /* In the store, and among the workspace's turns. */
    gint64 started;
    char *conversation; /* The session's history as a pinned tree, once that is saved. */

    Lease *lease; /* NULL until the sandbox is needed. */
    /* As the sandbox was opened: the draft, the files, and their tree if that was not the draft. */
    char *first_draft;
    Snapshot *first_files;
    char *first_unkept;
};

void work_clear(Work *work);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

/* Whether the agent is Paddock's own, and so works from outside the sandbox. */
static inline bool work_is_builtin(const Work *work)
{
    return !work->turn->harness->program;
}

/* Each does nothing the second time. The first only takes the sandbox. The second, which needs the
 * turn to be in the store, also notes how its files stand. */
bool work_lease(Work *work, GError **error);
bool work_open(Work *work, GError **error);

/* The draft as this turn alone would have left it, with one more change. So undo spares what others
 * have kept between two keeps of the turn's. Where the two cannot be told apart, it is `after`. */
char *work_own_tree(const Work *work, const char *before, const char *after);
/* Counts a change of the draft as this turn's, for undo. */
bool work_credit(const Work *work, const char *before, const char *after, GError **error);
/* As keep_changes(), and credited. The sandbox is open. */
json_t *work_keep(const Work *work, const Selection *selection, GError **error);
/* Keeps all that changed since the sandbox was opened. For the builtin agent, which keeps as it
 * goes, this only reports what is left out. */
json_t *work_keep_so_far(const Work *work, GError **error);

/* Takes `*cause`, which may be NULL. The first failure is the one to report, and any stops the
 * agent. */
void work_note_failure(const Work *work, GError **cause);
/* Takes `message`. */
void work_log(const Work *work, EventType type, json_t *message);
