/* What the checks so far prove of the draft as it is now. */
#pragma once

#include "engine/workspace.h"

#define RESULT_PASSED "passed"
#define RESULT_FAILED "failed"
#define RESULT_INCONCLUSIVE "inconclusive"
#define RESULT_STALE "stale"

/* `*ret` is the latest record for the row's draft and environment. If there is none, it is the
 * latest of all, made stale, with `stale_because` and `result_then`; or NULL. */
bool evidence_find(Engine *engine, const WorkspaceRow *row, json_t **ret, GError **error);
/* The same for a workspace as it stands. NULL also if that cannot be told. */
json_t *evidence_now(const Workspace *workspace);

typedef struct {
    bool is_waived;     /* --unchecked */
    bool is_required;   /* --require-check */
    bool includes_base; /* So that even an empty draft has something to check. */
    const char *tree;   /* The one that was reviewed, or NULL for whichever it is. */
} Demand;

/* Fails if the draft needs a passed check, and has none. `verb` is what is then not done to it.
 * `*ret` is the evidence if a check is needed, or a JSON null if there is none; and otherwise NULL.
 * The workspace's lock must be held until the draft has left. */
bool evidence_demand(Engine *engine, const WorkspaceRow *row, Demand demand, const char *verb,
                     json_t **ret, GError **error);

/* The last of the steps, if that failed. */
const json_t *evidence_failed_step(const json_t *steps);
