/* A term is a workspace's time-out. Until that passes, its sandbox is not paused for being idle and
 * keeps its place. Then it is paused, or ended.
 *
 * What a term says follows from the store and the clock alone, so one that ran out while there was
 * no engine is over before anything has been done about it. */
#pragma once

#include "engine/workspace.h"
#include "store/terms.h"

#define TERM_SECONDS_MAX 86400
#define LABELS_MAX ((size_t)64 << 10)

/* ERROR_NOT_FOUND if it has none, or if that or anything else has ended the workspace. */
bool term_read(Engine *engine, const WorkspaceRow *row, Term *ret, GError **error);

/* `labels` may be NULL, and `field` is what the caller calls them. */
bool term_check_labels(json_t *labels, const char *field, GError **error);

typedef struct {
    gint64 seconds;   /* From now. */
    bool only_longer; /* A term that is running and would end later stays as it is. */
    /* Each of these stays as it was if it is NULL. */
    const Expiry *on_expiry;
    const bool *wakes;
    json_t *labels;
} TermChange;

/* Begins one, or changes it. One that was paused runs again, and so does its sandbox. */
bool term_set(Workspace *workspace, const Caller *caller, const TermChange *change, GError **error);

/* These two do now what its running out would. A pause waits a little for calls to finish. */
bool term_pause(Workspace *workspace, bool releases, const Wait *wait, GError **error);
/* Removes the workspace, or only stops it if that would lose kept work. */
bool term_end(Workspace *workspace, GError **error);

/* As the engine starts. */
bool terms_load(Engine *engine, GError **error);
/* Starts what is due, in the background. Returns when to look again. */
gint64 terms_tend(Engine *engine);
