/* What follows a failed check. Each step is written into the check's record as its `repair`, so a
 * question outlasts the engine, and nothing waits for its answer. */
#pragma once

#include "engine/turn.h"

/* A person's message permits new rounds, and takes the place of any answer. */
void repair_note_message(const Turn *turn);

/* Whether no other agent is at work, whose unfinished change the failure might be. If one is, the
 * check says so. */
bool repair_is_alone(Turn *turn);
/* Whether the turn's check, which has failed, may be repaired without asking. */
bool repair_consider(Turn *turn);
/* One round: the agent's turn, and the failed command again. `guidance` may be NULL. Returns
 * whether a new check should follow. */
bool repair_attempt(Turn *turn, const char *guidance);

/* The question that `check` holds, in the shape of an agent's, or NULL. */
json_t *repair_question(const json_t *check);
/* Reads a person's answer to it. `*ret_guidance` is NULL if they want no repair. */
bool repair_read_answer(const json_t *check, const char *text, char **ret_guidance, GError **error);
void repair_decline(const Workspace *workspace, json_t *check);
