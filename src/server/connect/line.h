/* Calls to a server, each on a connection of its own. */
#pragma once

#include "engine/caller.h"
#include "repo/courier.h"

/* A person at this machine, and the server that they are calling. */
typedef struct {
    const Caller *caller; /* Their variables go no further than this process and its git. */
    const char *url, *token;
    const char *state; /* Their state folder. */
} Line;

/* Passes all between the caller and the server, to the last frame. If it fails, that is still to be
 * sent. `folder`, which may be NULL, stands for the workspace that was uploaded from it. */
bool line_pass(const Line *line, const char *operation, const json_t *params, const char *folder,
               GError **error);

typedef bool LineTalk(Courier *courier, void *data, GError **error);

/* A call of our own. `talk` gets the one stream of an operation that has one, and else is NULL. */
json_t *line_call(const Line *line, const char *operation, const json_t *params, const char *folder,
                  LineTalk *talk, void *data, GError **error);

/* Exchanges a sign-in link's code for a token. */
json_t *line_redeem(const Line *line, const char *code, GError **error);
