/* The table of commands. Parsing and help are both read from it. */
#pragma once

#include "base/json.h"
#include "client/connection.h"

enum {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* For the commands whose other statuses are a program's. */
    EXIT_SIGNALLED = 128,
};

typedef enum {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_BYTES,
    OPTION_COUNT,
    OPTION_SECONDS,
    OPTION_NUMBER,
    OPTION_JSON_FILE,
    OPTION_LIST, /* Repeatable, like the next. */
    OPTION_VARIABLES,
} OptionType;

/* An option becomes the parameter of the same name, with underscores for dashes. */
typedef struct {
    const char *name;
    char letter;
    OptionType type;
    const char *value, *help;
} Option;

typedef struct Command Command;

typedef struct {
    const Command *command;
    Client *client;
    json_t *params;
    GPtrArray *arguments; /* Borrowed from argv. */
    char **program;       /* The command to run inside, to the end of argv. */
    bool wants_json, wants_help;
} Invocation;

/* Returns the exit status. If it sets `error`, main() reports that and chooses the status. */
typedef int CommandFunction(Invocation *invocation, GError **error);

#define OPTION_LISTS_MAX 5
#define MANY G_MAXUINT

struct Command {
    const char *name, *usage, *summary, *details, *example;
    CommandFunction *run;
    guint least_arguments, most_arguments;
    const Option *options[OPTION_LISTS_MAX]; /* Each list ends in a NULL name. */
    bool runs_program;
};

/* Each ends in a NULL name. */
extern const Command commands[];
extern const Option origin_options[], bounds_options[];

CommandFunction run_agent, run_stop;                                        /* agent.c */
CommandFunction run_run, run_exec, run_shell;                               /* exec.c */
CommandFunction run_new, run_ls, run_status, run_events, run_rm, run_allow; /* workspaces.c */
CommandFunction run_diff, run_keep, run_drop, run_apply;                    /* drafts.c */
CommandFunction run_push, run_sync;                                         /* git.c */
CommandFunction run_cp;                                                     /* cp.c */
CommandFunction run_image;                                                  /* images.c */
CommandFunction run_doctor, run_engine;                                     /* machine.c */
