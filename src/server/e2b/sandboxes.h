/* The control API. A sandbox is a workspace that has a term and the plain user. */
#pragma once

#include "server/e2b/inquiry.h"

Answerer sandboxes_create, sandboxes_get, sandboxes_connect, sandboxes_resume;
Answerer sandboxes_set_timeout, sandboxes_refresh, sandboxes_pause, sandboxes_kill;

/* For envd. It sets the inquiry's term, and fails with E2B_NOT_RUNNING unless the sandbox is
 * running, or `may_wake` and it is one that resumes by itself. */
bool sandboxes_enter(Inquiry *inquiry, bool may_wake, GError **error);

/* From what term.get gives. */
json_t *sandboxes_describe(const json_t *term);
