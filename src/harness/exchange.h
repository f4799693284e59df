/* What every protocol has to say, in the one shape that docs/events.md gives it. */
#pragma once

#include "base/json_pick.h"
#include "harness/harness.h"

/* Of the items, and of the calls, that an agent can leave open. */
#define OPEN_MAX 1024
/* Of those that await a person. Any more are refused. */
#define REQUESTS_MAX 32

/* What an agent is told, before the person's reason. */
#define DENIAL "The user denied this."

/* Takes `line`. */
void exchange_send(Exchange *exchange, json_t *line);
/* Takes `metadata`, which is all that the message has. */
void exchange_note(Exchange *exchange, EventType type, json_t *metadata);

/* `turn` counts from 1 in each process. `model` and `tools` may be NULL. */
void exchange_begin(Exchange *exchange, int turn, const char *model, json_t *tools);
/* With a `failure`, there is no result. Either may be NULL. */
void exchange_end(Exchange *exchange, int turn, const char *result, const char *failure);

void exchange_report_context(Exchange *exchange, const char *model, double used, double window);

/* Fails for an id that is not safe as an argument and in a file name. */
bool exchange_name_session(Exchange *exchange, const char *id);

void exchange_ask_permission(Exchange *exchange, const char *request_id, const char *tool,
                             json_t *input);
/* Of each question, `question`, `header` and `options` are kept. */
void exchange_ask_questions(Exchange *exchange, const char *request_id, const json_t *questions);

/* The text of an answer's at that index, or "". */
const char *answer_text(const Answer *answer, size_t index);

/* What the agent is to be told of a denial. Free with g_free(). */
char *answer_denial(const Answer *answer);

/* Whether models take it as a picture. */
bool attachment_is_image(const Attachment *attachment);

static inline const char *json_get_text(const json_t *object, const char *key)
{
    const char *text = json_get_string(object, key);
    return text ? text : "";
}

static inline double json_get_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
