/* An agent's process in a sandbox, which lasts from one turn to the next. */
#pragma once

#include "harness/harness.h"
#include "sandbox/process.h"

/* What an agent may print in one turn. More than this ends it. */
#define AGENT_OUTPUT_MAX ((guint64)1 << 30)

typedef struct Agent Agent;

Agent *agent_start(Sandbox *sandbox, const Harness *harness, const AgentOptions *options,
                   const char *folder, char **environment, GError **error);

/* Kills it. */
void agent_free(Agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_free)

/* Whether it is still running, and with that model. */
bool agent_is_ready_for(const Agent *agent, const char *model);

/* What to resume it by. */
const char *agent_session_id(const Agent *agent);

typedef struct {
    const char *prompt;
    void (*emit)(void *data, EventType type, json_t *message);
    void *data;
    int stop_flag;
    gint64 silence_ms;
} AgentTurn;

/* Returns the message for EVENT_TURN_ENDED. After a failure the process has ended. */
json_t *agent_run_turn(Agent *agent, const AgentTurn *turn, GError **error);
