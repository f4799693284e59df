/* One call to the engine, or to the server that the client is logged in to, on a connection of its
 * own. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "client/connection.h"

typedef struct ClientCall ClientCall;

/* Everything here is optional. A hook that returns false abandons the call, and sets the error. */
typedef struct {
    Reach reach;
    bool (*on_event)(void *data, const json_t *event, GError **error);
    /* May steal the descriptors, which do not all block. */
    bool (*on_streams)(void *data, ClientCall *call, int *fds, size_t count, GError **error);
    /* Called once the engine is reached. Returns a descriptor to watch, for on_readable. */
    int (*watch)(void *data, ClientCall *call);
    bool (*on_readable)(void *data, ClientCall *call, int fd, GError **error);
    /* Called once if the engine has said nothing after a second. */
    void (*on_slow)(void);
    void *data;
    /* For client_reap(), once the call is over and its streams are closed. */
    pid_t *ret_group;
} CallHooks;

/* This process as it stands now: its folder, its umask and some of its variables. */
json_t *client_describe_caller(void);

/* `params` and `hooks` may be NULL. */
json_t *client_call(const Client *client, const char *operation, const json_t *params,
                    const CallHooks *hooks, GError **error);

/* Its status. A NULL `workspace` is the current folder's only one. */
json_t *client_get_workspace(const Client *client, const char *workspace, GError **error);

/* The token for a sign-in link's code, from the server of `client->login`. */
char *client_redeem(const Client *client, const char *code, GError **error);

/* A command gets the signal. Any other operation winds up. */
void client_call_signal(ClientCall *call, int number);
/* For a command on a terminal. */
void client_call_resize(ClientCall *call, uint32_t window);
