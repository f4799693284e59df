/* Who an SDK's request is from.
 *
 * An access token names a sandbox and the API token that asked for it, and is signed with a secret
 * that comes from the master key. So it is stored nowhere, stays the same over a pause or a
 * restart, and gives at any moment what that API token then gives in that one sandbox. */
#pragma once

#include "server/e2b/inquiry.h"

/* Each sets the visit's member and pass. The second also sets its `workspace_id`. */
bool e2b_check_key(Inquiry *inquiry, GError **error);
bool e2b_check_token(Inquiry *inquiry, GError **error);

/* For the inquiry's sandbox and its caller. */
char *e2b_issue_token(const Inquiry *inquiry, GError **error);

/* envd has only the one user. */
bool e2b_check_user(const Inquiry *inquiry, GError **error);
