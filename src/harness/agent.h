/* An agent's process in a sandbox, which lasts from one turn to the next. */
#pragma once

#include "harness/harness.h"
#include "sandbox/process.h"

/* What an agent may print in one turn, and what that may come to as events. More ends it. */
#define AGENT_OUTPUT_MAX ((guint64)1 << 30)

typedef struct Agent Agent;

Agent *agent_start(Sandbox *sandbox, const Harness *harness, const AgentOptions *options,
                   char **environment, GError **error);

/* Kills it. */
void agent_free(Agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_free)

/* Whether it is still running, and would be no different if it were started with these. */
bool agent_is_ready_for(const Agent *agent, const AgentOptions *options);

/* What to resume it by. */
const char *agent_session_id(const Agent *agent);

typedef struct {
    Prompt prompt;
    void (*emit)(void *data, EventType type, json_t *message);
    /* Is called until it returns NULL whenever `answer_flag` is raised, and lowers that. */
    const Answer *(*take_answer)(void *data);
    /* Whether a request awaits a person. Silence does not count meanwhile. */
    bool (*is_waiting)(void *data);
    void *data;
    int stop_flag, answer_flag;
    gint64 silence_ms;
} AgentTurn;

/* Returns the message for EVENT_TURN_ENDED. After a failure the process has ended. */
json_t *agent_run_turn(Agent *agent, const AgentTurn *turn, GError **error);
