/* What an agent has asked a person in one turn, and their answers on the way back to it. */
#pragma once

#include "base/threads.h"
#include "harness/harness.h"

/* Further requests are denied at once. */
#define REQUESTS_MAX 32

typedef struct {
    int flag; /* Raised while there is an answer to take. */
    pthread_mutex_t lock;
    json_t *pending; /* Each is an event's metadata, with `type` and the `answers` so far. */
    GQueue answers;
    Answer *taken;
} Requests;

void requests_init(Requests *requests);
void requests_clear(Requests *requests);

/* Returns whether it now awaits a person. */
bool requests_add(Requests *requests, EventType type, const json_t *metadata);
/* A copy of those that do, oldest first. */
json_t *requests_list(Requests *requests);
/* Whether that one awaits an answer or, with NULL, any. */
bool requests_have(Requests *requests, const char *request_id);

/* Answers that request or, if NULL, the oldest: its permission, or its next question. Returns the
 * metadata for an EVENT_PERMISSION_RESOLVED, in which `remaining` counts the questions still open.
 */
json_t *requests_answer(Requests *requests, const char *request_id, const char *text,
                        GError **error);
/* It lasts until the next call. */
const Answer *requests_take(Requests *requests);
/* Forgets those that were never answered, and returns them. */
json_t *requests_withdraw(Requests *requests);
