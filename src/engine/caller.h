/* Who is asking, and how to answer them. The engine never takes any of this from its own
 * environment: it was started by one caller and serves them all. */
#pragma once

#include "account/loan.h"
#include "base/json.h"
#include "base/role.h"
#include "base/settings.h"
#include "wire/frame.h"

typedef struct Caller Caller;

struct Caller {
    char *team_id, *person_id;
    Role role;
    bool is_local;  /* They came by the socket, so they are the operator, on this machine. */
    char *token_id; /* Otherwise, what they came with. */

    /* Where a local one stands, and the variables that their client lists. Any other has no folder,
     * and the variables that the server lends them. */
    char *folder;
    char **variables;
    char **operators; /* For any other: the server's own, which only providers are given. */
    mode_t umask;
    Loan loans[VENDORS]; /* Of the model keys among the variables. */

    Settings *settings; /* As they are at this call. */

    /* Cancelled while a signal waits to be taken, and once the caller has gone. */
    Wait wait;

    /* The door that they came through. The first two fail if they have gone. */
    bool (*send_event)(const Caller *caller, const json_t *event);
    bool (*send_streams)(const Caller *caller, Frame *streams);
    /* Blocks for the next signal. -1 if they have gone. SIGWINCH also sets `window`. */
    int (*take_signal)(const Caller *caller);
    uint32_t window;

    /* The caller itself, while its call lasts. A door starts from this and not from the one that it
     * is given, so it also serves a copy by assignment. */
    const Caller *original;
    /* It has a place already, which the sandboxes that it starts will use. */
    bool has_place;
};

void caller_clear(Caller *caller);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Caller, caller_clear)

/* For work that may outlast the call. It has no door. */
Caller *caller_copy(const Caller *caller, int cancel_fd);
void caller_free_copy(Caller *copy);

/* Sends them an EVENT_STATUS that is in no log. Takes `details`. Fails if they have gone. */
bool caller_tell(const Caller *caller, const char *session_id, const char *kind, json_t *details);

/* The name of the agent that they get unless they choose one. */
const char *caller_harness(const Caller *caller);

static inline const char *const *caller_variables(const Caller *caller)
{
    return (const char *const *)caller->variables;
}

static inline const char *caller_search_path(const Caller *caller)
{
    return g_environ_getenv(caller->variables, "PATH");
}
