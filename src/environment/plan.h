/* An environment in the making, to which each ecosystem adds. */
#pragma once

#include "environment/place.h"

typedef struct {
    Place start; /* Where its commands start. */
    json_t *setup, *checks, *reasons;
    GHashTable *inputs;
    bool needs_tree; /* The setup does not work with its inputs alone. */
} Plan;

Plan plan_new(Place start);
void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

/* Each adds a command that is to run in `place`, unless it is there already. */
void plan_setup(Plan *plan, Place place, const char *command, const char *reason);
void plan_check(Plan *plan, Place place, const char *command, const char *reason);

/* Patterns that are not tied to a place, separated by spaces. */
void plan_inputs(Plan *plan, const char *patterns);
/* One file or folder, by its path from `place`. */
void plan_input_path(Plan *plan, Place place, const char *name);

void plan_add(Plan *plan, const Plan *other);

/* The list for an environment, which is empty if the setup must see the whole tree. */
json_t *plan_input_list(const Plan *plan);
/* For environment_new(). */
json_t *plan_members(const Plan *plan);
