/* Judges one call of an agent's tool by a policy. These are guard rails: they read what a command
 * says, and a program that is written first and run afterwards says nothing. */
#pragma once

#include "policy/security.h"

/* A longer command is blocked unread. */
#define GUARDED_COMMAND_MAX ((size_t)1 << 20)

/* The rule that blocks it, or NULL. `start` is the agent's folder, or NULL if that is not known. */
const GuardRule *guards_judge(const Policy *policy, const char *tool, const json_t *input,
                              const char *start);

/* The details of a block's event. Its `text`, which the agent is told too, is this and then the
 * tool's name. */
#define BLOCK_PREFACE "The security policy blocked "
json_t *guards_describe(const GuardRule *rule, const char *tool, const json_t *input);
