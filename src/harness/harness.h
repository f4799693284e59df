/* An agent program and how to drive it: its command line, and its protocol of JSON lines. A
 * harness does no I/O. What an agent says is untrusted, and an unknown line is no failure. */
#pragma once

#include "base/error.h"
#include "base/event.h"
#include "policy/security.h"

typedef struct {
    const char *session_id;
    const char *model; /* May be NULL. */
    bool resumes;
} AgentOptions;

/* What an agent is to be held to, whatever its own settings and the project's say. */
typedef struct {
    const Policy *policy;
    guint command_seconds; /* It may ask for twice this. */
} Management;

/* What one line from the agent comes to. */
typedef struct {
    void (*emit)(void *data, EventType type, json_t *message); /* Takes `message`. */
    void *data;
    GString *to_agent; /* Lines to send it. */
    /* Set when the turn is over: the message for its EVENT_TURN_ENDED. */
    json_t *ending;
    /* What the agent now calls its session. Safe as an argument and in a file name. */
    char session_id[64];
} Exchange;

typedef struct {
    const char *name, *title;
    const char *program;
    const char *how_to_install;
    const char *const *variables;

    /* The files that a new process needs in order to resume: in this folder under home, those
     * whose paths hold the session's id. */
    const char *conversation_folder;

    /* Adds the read-only files that do so: absolute path to text. */
    void (*manage)(const Management *management, GHashTable *files);
    char **(*command)(const AgentOptions *options);

    /* The protocol's state, for one process. */
    void *(*open)(void);
    void (*close)(void *state);
    void (*prompt)(void *state, const char *text, Exchange *exchange);
    void (*interrupt)(void *state, Exchange *exchange);
    void (*receive)(void *state, const json_t *line, Exchange *exchange);
} Harness;

extern const Harness *const harnesses[]; /* Ends in NULL. */
const Harness *harness_find(const char *name, GError **error);
bool harness_check_installed(const Harness *harness, const char *search_path, GError **error);

/* Takes `line`. */
void exchange_send(Exchange *exchange, json_t *line);
