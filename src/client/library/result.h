/* A paddock_result, as a job fills it in. */
#pragma once

#include <paddock.h>

#include "base/json.h"

struct paddock_result {
    GString *text, *errors; /* Either may be NULL. */
    json_t *value;          /* The operation's. */
    json_t *status;         /* Of the workspace, or NULL. */
    char *json;
};

/* Takes `value`, and finds the workspace's status in it unless there is one already. */
void result_complete(paddock_result *result, json_t *value);
