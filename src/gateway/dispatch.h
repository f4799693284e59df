/* The steps of a model call that are the same whether a sandbox or the engine makes it. */
#pragma once

#include "gateway/gate.h"
#include "http/client.h"

/* The longest that an upstream may say nothing. */
#define SILENCE_MS (10 * 60 * 1000)

typedef struct {
    HttpClient *client;
    Grant *grant;
    const Upstream *upstream;
} Dispatch;

/* How long the answer's head may take. */
gint64 dispatch_patience_ms(const Dispatch *dispatch, bool is_streamed);
/* Adds the key to `headers`. `target` is as in /v1/messages. Returns once the head is in. */
bool dispatch_send(const Dispatch *dispatch, const char *target, Headers *headers,
                   const GByteArray *body, const Wait *wait, GError **error);

/* After that has failed: whether the provider charges all the same, and what to tell the user. */
bool dispatch_is_charged(const Dispatch *dispatch, const GError *cause);
char *dispatch_explain_failure(const Dispatch *dispatch, const GError *cause);

/* What to tell the user, if the status shows that the upstream is set up wrongly. Else NULL. */
char *dispatch_misconfiguration(const Dispatch *dispatch);
/* The body of a refusal, without the key. It is empty if it is too long. */
char *dispatch_read_complaint(const Dispatch *dispatch, const Wait *wait);
bool dispatch_is_event_stream(const Dispatch *dispatch);
