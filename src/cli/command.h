/* The table of commands. Parsing, help, completion and the manual pages are all read from it. */
#pragma once

#include "base/json.h"
#include "client/connection.h"

enum {
    EXIT_USAGE = 2,
    EXIT_INCONCLUSIVE = 3,
    EXIT_NEEDS_PERSON = 4,
    EXIT_OWN_FAILURE = 125, /* For the commands whose other statuses are a program's. */
    EXIT_SIGNALLED = 128,
};

/* Set for the commands that the interactive shell runs. */
#define IN_SHELL_VARIABLE "PADDOCK_IN_SHELL"

typedef enum {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_BYTES,
    OPTION_COUNT,
    OPTION_SECONDS,
    OPTION_NUMBER,
    OPTION_JSON_FILE,
    OPTION_TEXT_FILE,
    OPTION_LIST, /* Repeatable, like those below. */
    OPTION_VARIABLES,
    OPTION_ATTACHMENTS,
} OptionType;

/* An option becomes the parameter of the same name, with underscores for dashes. */
typedef struct {
    const char *name;
    char letter;
    OptionType type;
    const char *value, *help;
    const char *param; /* If that is another. */
} Option;

typedef struct Command Command;

typedef struct {
    const Command *command;
    Client *client;
    json_t *params;
    GPtrArray *arguments; /* Borrowed from argv. */
    char **program;       /* The command to run inside, to the end of argv. */
    bool wants_json, wants_help;
    bool hides_events; /* Its JSON is one result, and not a stream. */
} Invocation;

/* Returns the exit status. If it sets `error`, main() reports that and chooses the status instead,
 * so `return fail(...)` will do. */
typedef int CommandFunction(Invocation *invocation, GError **error);

#define OPTION_LISTS_MAX 8
#define MANY G_MAXUINT

struct Command {
    /* expect.c has the notation of a usage, and completion.c the placeholders that it knows. */
    const char *name, *usage, *summary, *details, *example;
    CommandFunction *run;
    guint least_arguments, most_arguments;
    const Option *options[OPTION_LISTS_MAX]; /* Each list ends in a NULL name. */
    bool runs_program;
    bool passes_arguments; /* What follows "--" is `program`, and may be nothing. */
};

/* Each ends in a NULL name. */
extern const Command commands[];
extern const Option lasting_options[], origin_options[], bounds_options[];

/* NULL if there is none. */
const Command *command_find(const char *name);
/* Those of all its lists, and then --help. */
GPtrArray *command_options(const Command *command);

CommandFunction run_agent, run_attach, run_answer, run_stop, run_undo;      /* agent.c */
CommandFunction run_run, run_exec, run_shell;                               /* exec.c */
CommandFunction run_new, run_ls, run_events, run_allow;                     /* workspaces.c */
CommandFunction run_status;                                                 /* status.c */
CommandFunction run_pause, run_resume, run_retry, run_fork, run_rm, run_gc; /* lifecycle.c */
CommandFunction run_diff, run_keep, run_drop, run_apply;                    /* drafts.c */
CommandFunction run_env, run_verify, run_receipt;                           /* checks.c */
CommandFunction run_preview;                                                /* preview.c */
CommandFunction run_push, run_sync;                                         /* git.c */
CommandFunction run_queue;                                                  /* room.c */
CommandFunction run_credits;                                                /* credits.c */
CommandFunction run_completion;                                             /* completion.c */
CommandFunction run_mcp;                                                    /* mcp.c */
CommandFunction run_config;                                                 /* config.c */
CommandFunction run_cp;                                                     /* cp.c */
CommandFunction run_image;                                                  /* images.c */
CommandFunction run_key;                                                    /* keys.c */
CommandFunction run_audit;                                                  /* audit.c */
CommandFunction run_doctor;                                                 /* doctor.c */
CommandFunction run_engine;                                                 /* engine.c */
CommandFunction run_login, run_logout;                                      /* login.c */
CommandFunction run_host;                                                   /* hosts.c */
CommandFunction run_serve, run_open;                                        /* serve.c */
CommandFunction run_team, run_user, run_token;                              /* teams.c */
