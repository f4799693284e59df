/* A workspace's security policy: the rules of data/guards.txt that are on, and a person's own. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Of each list in a policy, and of each item. */
#define POLICY_ITEMS_MAX 1000
#define POLICY_ITEM_LENGTH_MAX 1000

typedef struct {
    const char *family; /* NULL for what describes programs. For a person's rule, its field. */
    const char *kind, *item;
    bool is_own; /* A person's. */
} GuardRule;

typedef struct {
    GArray *rules; /* Of GuardRule, in order. A person's are of the kinds tool, bash and file. */
    bool has_guards, denies_network;
    json_t *source;
} Policy;

/* NULL is the default policy. */
Policy *policy_parse(const json_t *object, GError **error);
Policy *policy_ref(Policy *policy);
void policy_unref(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_unref)

/* Steps through the rules of one kind: for (guint at = 0; (rule = policy_next(p, "file", &at));) */
const GuardRule *policy_next(const Policy *policy, const char *kind, guint *at);
/* The name that policies and events have for another agent's tool, or else `tool` itself. */
const char *policy_tool_name(const char *tool);
/* The rule that denies a tool altogether, or NULL. */
const GuardRule *policy_denies_tool(const Policy *policy, const char *tool);
