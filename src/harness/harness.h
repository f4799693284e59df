/* An agent program and how to drive it: its command line, and its protocol of JSON lines. A
 * harness does no I/O. What an agent says is untrusted, and an unknown line is no failure. */
#pragma once

#include "base/error.h"
#include "base/event.h"
#include "base/settings.h"
#include "policy/security.h"

/* Read-only inside, and there only if the workspace has one. */
#define SYSTEM_PROMPT_FILE "/run/paddock/system-prompt.md"
/* With --own-login: a writable folder that all of the person's sandboxes for that agent share. */
#define LOGIN_FOLDER "/var/tmp/.login"

/* Of one request to a person. */
#define QUESTIONS_MAX 16

typedef struct Harness Harness;

/* What an agent is to be held to, whatever its own settings and the project's say. */
typedef struct {
    const Policy *policy;
    guint command_seconds;     /* It may ask for twice this. */
    const char *system_prompt; /* Or NULL. */
    const char *project;       /* Its top, inside. */
    bool has_own_login;        /* It talks to its vendor, and not to the gateway. */
} Management;

typedef struct {
    const Management *management;
    /* The agent's name for the session. It is `file_key` until the agent has said another. */
    const char *session_id;
    const char *file_key; /* A UUID that never changes, and that a fork keeps. */
    const char *folder;   /* Where it starts. */
    const char *model;    /* May be NULL. */
    /* Its own, for the gateway. ANTHROPIC_API_KEY and OPENAI_API_KEY hold it too. */
    const char *token;
    unsigned vendors; /* Bits, by Vendor: those that the caller has a key for. */
    bool resumes;
    bool asks; /* Before it acts. Otherwise only its questions reach the person. */
    /* Set for its own terminal interface: the person's further arguments. */
    const char *const *terminal_arguments;
} AgentOptions;

typedef struct {
    char *path; /* Inside, where the file already is. The message's text names it too. */
    const char *mime_type, *base64;
} Attachment;

typedef struct {
    const char *text;
    const Attachment *attachments;
    size_t attachment_count;
} Prompt;

/* To an EVENT_PERMISSION_REQUESTED or an EVENT_INPUT_REQUESTED. */
typedef struct {
    char *request_id;
    bool allows;  /* Always, for questions. */
    char **texts; /* One for each question; or at most one, which is the reason for a denial. */
} Answer;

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

/* Some of a person's own instructions, skills and commands. */
typedef struct {
    const char *variable, *below; /* Their folder is $variable/below, if that is set. */
    const char *folder;           /* Under home: where it is otherwise, and where it is inside. */
    const char *const *names;
} PersonalFiles;

struct Harness {
    const char *name, *title;
    const char *program; /* NULL for the builtin one, which has none of the functions below. */
    const char *how_to_install;
    unsigned vendors;               /* Bits, by Vendor. A key for any one of them will do. */
    const char *const *login_hosts; /* What --own-login opens. NULL if it has no such thing. */

    /* Of one from the settings: its command line, and NAME=VALUE. */
    char **arguments, **variables;
    /* Its files hold this one session, so it resumes the latest that it finds there. */
    bool resumes_latest;

    /* What an image is lent beside the program, or in its place: patterns, from its folder. */
    const char *const *companions;
    const PersonalFiles *personal_files; /* To one without a folder. May be NULL. */

    /* The files that a new process needs in order to resume: in this folder under home, those
     * whose paths hold the session's id or its file key. NULL if they are not known. */
    const char *conversation_folder;
    /* The session that such a file is of, or NULL. This is how the one that its terminal interface
     * began is found. May be NULL. */
    char *(*session_of_file)(const char *path);

    /* Adds the read-only files that hold it to `management`: absolute path to text. */
    void (*manage)(const Management *management, GHashTable *files);
    /* Returns the command line, and changes `*environment` to suit. */
    char **(*command)(const Harness *harness, const AgentOptions *options, char ***environment);

    /* The protocol's state, for one process. */
    void *(*open)(const Harness *harness, const AgentOptions *options);
    void (*close)(void *state);
    void (*prompt)(void *state, const Prompt *prompt, Exchange *exchange);
    void (*answer)(void *state, const Answer *answer, Exchange *exchange);
    void (*interrupt)(void *state, Exchange *exchange);
    void (*receive)(void *state, const json_t *line, Exchange *exchange);
};

/* Paddock's own, in the order of preference, to a NULL. */
extern const Harness *const harnesses[];

/* One of Paddock's own, or one that the settings describe. It lasts as long as the process. */
const Harness *harness_find(const char *name, const Settings *settings, GError **error);
bool harness_check_installed(const Harness *harness, const char *search_path, GError **error);
/* The settings' or, if they name none, the first of Paddock's own that is installed. */
const char *harness_usual(const Settings *settings, const char *search_path);
