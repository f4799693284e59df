/* Child processes, by posix_spawn: fork would cost more with every thread. */
#pragma once

#include "base/error.h"
#include "wire/io.h"

typedef struct {
    const char *const *argv; /* argv[0] is the program's path. */
    const char *const *environment;
    const char *folder; /* NULL for the root. */
    /* What it gets as descriptors 0 to 3. -1 is /dev/null. It inherits no others. */
    int fds[4];
    int lifeline; /* But for this, unless it is 0. It is child_run() that sets it. */
} ChildSpec;

/* The child has a session of its own, and default signals. Returns its pid, or -1. */
pid_t child_start(const ChildSpec *spec, GError **error);

/* Reaps it, and returns its status as a shell would. */
int child_reap(pid_t pid);

/* Collected output beyond this fails the run. */
#define CHILD_OUTPUT_MAX ((size_t)512 << 20)

typedef struct {
    const GString *input; /* In place of fds[0], if set. */
    GString *output;      /* In place of fds[1], if set. */
    GString *errors;      /* Required. Keeps the first 16 KiB. */
    int status;
    size_t output_max; /* In place of CHILD_OUTPUT_MAX, unless it is 0. */
} ChildRun;

/* Runs it to its end. If `wait` or this process ends first, its process group is ended too. */
bool child_run(const ChildSpec *spec, ChildRun *run, const Wait *wait, GError **error);
