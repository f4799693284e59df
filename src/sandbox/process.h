/* A process in a sandbox. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct {
    const char *folder;
    const char *const *argv, *const *environment;
    /* One stream for both outputs, which keeps their order. `errors` is then -1. */
    bool merges_output;
    /* Its stdin and stdout are a terminal of this size, and so is its stderr if merged. */
    bool has_terminal;
    uint32_t window;
    bool tells_pid; /* Then process_await_pid() must come before process_wait(). */
} ProcessSpec;

/* The descriptors do not block, and may be stolen. The outputs end when the process does, even if
 * something that it started lives on. `control` is readable once it has ended. */
typedef struct {
    int control, input, output, errors;
    bool has_terminal;
    guint32 memory_kills; /* The guest's count for the whole sandbox, when this one ended. */
} Process;

Process *process_start(Sandbox *sandbox, const ProcessSpec *spec, GError **error);

/* If it is still running, this kills it and all that it has started. */
void process_free(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_free)

/* As the sandbox's other processes know it. On a terminal, it is that of the command's keeper. */
bool process_await_pid(Process *process, const Wait *wait, guint32 *ret, GError **error);

/* To its group. SIGKILL is for all that it has started. */
void process_signal(Process *process, int number);
void process_resize(Process *process, uint32_t window);

#define STATUS_STOPPED (-1)

/* Its status as a shell reports it or, on a terminal, STATUS_STOPPED. */
bool process_wait(Process *process, const Wait *wait, int *ret_status, GError **error);
