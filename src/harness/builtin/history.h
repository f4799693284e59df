/* A conversation, in a shape that is neither vendor's, so that it can go on with any model.
 *
 * A message is {role, parts}. The first is the user's, and no two of the assistant's are adjacent.
 * A part's `type` is text {text}, image {mime_type, data}, reasoning {block} or call {id, name,
 * input, result, failed}. A call holds its own result, so nothing can part the two. */
#pragma once

#include "harness/exchange.h"

/* Few enough for code and JSON, which take more tokens than prose. */
#define BYTES_PER_TOKEN 3

typedef struct {
    json_t *messages;
    size_t settled; /* So many from the start are as they were when this was last set. */
} History;

void history_add_prompt(History *history, const Prompt *prompt);
/* Paddock's own words to the model. */
void history_add_note(History *history, const char *text);
/* Takes `parts`, and adds nothing if they say nothing. */
void history_add_reply(History *history, json_t *parts, const char *binding);

bool history_has_call(const History *history, const char *id);
/* `call` is a part of the last message. */
void history_set_result(History *history, json_t *call, const char *text, bool failed);
/* Also of one that was cut off before it had any. */
const char *call_result(const json_t *call, bool *ret_failed);

/* Reasoning is signed for one model and all that came before it. `binding` stands for the model,
 * the instructions and the tools. If any was made under another, all of it is dropped. */
void history_rebind(History *history, const char *binding);
/* Each says whether there was any. */
bool history_drop_reasoning(History *history);
bool history_drop_images(History *history);

/* In bytes, roughly as a model counts them. */
size_t history_size(const History *history);
/* Makes it fit `room` if it can, giving up the oldest and the bulkiest first. The latest prompt and
 * the last message stay. Returns whether it is now smaller. */
bool history_shorten(History *history, size_t room);

static inline json_t *message_parts(const json_t *message)
{
    return json_object_get(message, "parts");
}

static inline bool message_is_reply(const json_t *message)
{
    return json_has_string(message, "role", "assistant");
}

static inline bool part_is(const json_t *part, const char *type)
{
    return json_has_string(part, "type", type);
}
