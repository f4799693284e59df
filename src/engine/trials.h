/* The parts of `doctor` that try one of the sandbox's mechanisms for real. Each returns what it
 * found, or NULL and why not. */
#pragma once

#include "engine/throwaway.h"

typedef struct {
    Engine *engine;
    const Caller *caller;
} Patient;

typedef char *Examination(const Patient *patient, GError **error);

/* What a program prints in an empty sandbox. */
char *trial_output(const Patient *patient, const char *const *argv, GError **error);

Examination try_files, try_network, try_limits, try_terminal, try_hook;
