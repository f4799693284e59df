/* Reaching the engine, and starting it if need be. */
#pragma once

#include "base/json.h"
#include "client/login.h"

typedef struct Keeper Keeper;

typedef struct {
    char *state_folder, *settings_file;
    char *programs;     /* The folder that paddockd is in. */
    const Login *login; /* If set, it is not looked up. One with no URL means this machine. */
    /* Each of these is borrowed, and may be NULL. */
    const json_t *caller; /* From client_describe_caller(), in place of the process as it is. */
    Keeper *keeper;       /* It starts the engine, which then ends with this process. */
} Client;

/* With a NULL `state_folder`, the user's own. */
Client *client_new(const char *state_folder, const char *programs);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

typedef enum {
    START_IF_NEEDED, /* And refuse an engine that is older than this client. */
    ONLY_IF_RUNNING, /* Of any version. ERROR_NOT_FOUND if there is none. */
} Reach;

/* Returns a socket on which the engine has said hello. */
int client_connect(const Client *client, Reach reach, GError **error);

/* Returns a socket on which `paddockd connect` takes one call to that server. `*ret_group` is for
 * client_reap(). */
int client_connect_to(const Client *client, const char *url, pid_t *ret_group, GError **error);

/* From now on its calls go to this machine's engine, whoever is logged in. */
void client_stay_local(Client *client);
