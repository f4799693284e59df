/* A model call that the engine itself makes. It is reserved and settled like any other. */
#pragma once

#include "gateway/dispatch.h"
#include "gateway/setback.h"

/* Of one answer as it is sent. A stream takes some hundred bytes for each token. */
#define ANSWER_BYTES_MAX ((size_t)64 << 20)

typedef struct {
    Vendor vendor;
    char *name; /* As the vendor has it. */
    Upstream *upstream;
    Grant *grant;
    HttpClient *client;
    gint64 silence_ms;
    gint64 tokens_used; /* By the latest call that was answered, in and out. */
} Model;

/* `name` may begin with anthropic/ or openai/. NULL is the default of a vendor that the grant can
 * reach. A server of the person's own needs no key. */
Model *model_open(Grant *grant, const Settings *settings, const char *name, GError **error);
void model_free(Model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

/* The field of a request that limits its answer. */
const char *model_limit_field(const Model *model);

/* Takes the next bytes of an answer with status 200. Returning false hangs up. */
typedef bool AnswerSink(void *data, const char *bytes, size_t size);

/* One attempt, by Messages or by Chat Completions. If it fails, `*setback` says how. */
bool model_call(Model *model, const json_t *request, AnswerSink *sink, void *data, const Wait *wait,
                Setback *setback, GError **error);
/* The same failure, for an error that came inside an answer. */
bool model_fail(const Model *model, const char *complaint, Setback *setback, GError **error);

/* One question with no tools, and the text of its answer. `model` may be NULL for the default of
 * whichever vendor the grant has a key for. It is never tried twice. */
char *model_ask(Grant *grant, const Settings *settings, const char *model, const char *instructions,
                const char *question, const Wait *wait, GError **error);
