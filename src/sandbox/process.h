/* A process in a sandbox. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct {
    const char *folder;
    const char *const *argv, *const *environment;
    /* One stream for both outputs, which keeps their order. `errors` is then -1. */
    bool merges_output;
} ProcessSpec;

/* The descriptors do not block, and may be stolen. The outputs end when the process does, even if
 * something that it started lives on. `control` is readable once it has ended. */
typedef struct {
    int control, input, output, errors;
} Process;

Process *process_start(Sandbox *sandbox, const ProcessSpec *spec, GError **error);

/* If it is still running, this kills its process group. */
void process_free(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_free)

void process_signal(Process *process, int number);

/* Its status as a shell reports it. */
bool process_wait(Process *process, const Wait *wait, int *ret_status, GError **error);
