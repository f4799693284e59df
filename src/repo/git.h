/* Running git. It is never pointed at a .git that a sandbox could write, and never runs a hook. */
#pragma once

#include "base/error.h"
#include "base/string_sets.h"
#include "wire/io.h"

/* For `merge-tree --write-tree`. */
#define GIT_LEAST_VERSION "2.38"

#define BRANCH_PREFIX "refs/heads/"

typedef struct {
    /* The user's variables, for their own settings and filters. NULL means no settings at all. */
    const char *const *variables;
    const char *git_dir;   /* If NULL, git finds it from the work tree. */
    const char *work_tree; /* Also the working folder. */
    const char *index, *objects;
    const Wait *wait;
    bool is_personal; /* The author is the user, and the time is now. */
} Git;

typedef struct {
    const GString *input;
    const char *input_file, *output_file;
    int output_fd;   /* Unless 0. */
    bool may_say_no; /* Exit status 1 is an answer rather than a failure, and sets `said_no`. */
    GString *errors; /* If set, so is any other status, and this gets what git said. */
    bool said_no;
} GitIo;

/* Returns the output that was not sent elsewhere. `io` may be NULL. */
GString *git_output(const Git *git, const char *const *arguments, GitIo *io, GError **error);
bool git_run(const Git *git, const char *const *arguments, GitIo *io, GError **error);

/* The output less its last newline. */
char *git_line(const Git *git, const char *const *arguments, GitIo *io, GError **error);

/* The same, but `*ret` is NULL if git has no answer. */
bool git_ask(const Git *git, const char *const *arguments, char **ret, GError **error);

/* Whether it is a whole object id. */
bool git_is_id(const char *text);

bool git_check_branch(const char *name, const Wait *wait, GError **error);

/* Inside `ref`, without any BRANCH_PREFIX. */
const char *git_branch_name(const char *ref);

/* Fails if git is missing or too old. */
char *git_version(const Wait *wait, GError **error);

/* Lays out a bare repository that borrows objects from `alternate`, which may be NULL. A
 * `durable` one syncs what it is given, and is itself synced. */
bool git_create(const char *path, const char *format, const char *alternate, bool durable,
                GError **error);

/* The part of a repository's config that names its hash: "sha1" or "sha256". */
char *git_format_config(const char *format);

/* In double quotes, as git reads a path wherever it cannot take a NUL. */
void git_quote(GString *out, const char *path);
