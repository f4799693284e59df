/* The things that a tool call can reach for, each judged by the policy's rules for its kind. This
 * is the lower half of guards.h, which finds those things in a call. */
#pragma once

#include "policy/security.h"

/* Of one call: the bytes that are looked up in the rules, with some more for each lookup. Beyond it
 * every lookup finds `unreadable_rule`. That is some thousands of commands. */
#define EFFORT_MAX ((size_t)32 << 20)

extern const GuardRule unreadable_rule;

typedef struct {
    const Policy *policy;
    GHashTable *assigned; /* Variables that the script itself has set. */
    GString *folder;      /* Where its latest cd went. */
    size_t *effort;       /* So far. */
    int nesting;
} Judge;

/* Returns the rule that blocks it, or NULL. */
typedef const GuardRule *Ruling(const Judge *judge, const char *subject);
Ruling judge_file, judge_variable, judge_address;
/* An interpreter's inline program. */
Ruling judge_code;
/* A command line, by a person's own patterns. */
Ruling judge_denied;

/* The rule of that kind whose pattern matches the whole subject, or NULL. */
const GuardRule *judge_find(const Judge *judge, const char *kind, const char *subject);
/* The absolute path that a word stands for. Free with g_free(). */
char *judge_path(const Judge *judge, const char *word);
