/* One request of an SDK's: what is known of it, calling operations for it, and answering it. */
#pragma once

#include "server/front/visit.h"

#define E2B_ERROR (e2b_error_domain())

/* What E2B tells apart and Paddock's own codes do not. */
typedef enum { E2B_UNSUPPORTED, E2B_NOT_RUNNING, E2B_EXISTS } E2bError;

GQuark e2b_error_domain(void);
/* Returns false. The text follows "Paddock does not support". */
bool fail_unsupported(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef enum {
    CONTROL, /* REST, with an API key. The rest are envd's, with an access token. */
    PLAIN,   /* REST. */
    UNARY,   /* Connect, with one message each way. */
    STREAM,  /* Connect, with messages in envelopes. */
} Protocol;

static inline bool protocol_is_connect(Protocol protocol)
{
    return protocol == UNARY || protocol == STREAM;
}

/* Returns the answer's body, which for a stream is its last word. */
typedef json_t *Answerer(Inquiry *inquiry, GError **error);
typedef bool Taker(Inquiry *inquiry, const void *piece, size_t size, GError **error);

typedef struct {
    const char *method, *path;
    Protocol protocol;
    Answerer *answer;
    unsigned status; /* If not 200. */
    Taker *take;     /* If it is to have the body as that comes. */
} E2bRoute;

struct Inquiry {
    Visit *visit; /* Its `workspace_id` is the sandbox's id. */
    const E2bRoute *route;
    Page page;
    json_t *query, *body;
    json_t *term; /* The sandbox's, as term.get has it, once it has been found. */

    unsigned status;
    Headers *headers; /* More for the answer. */

    /* For a body that is taken as it comes. */
    guint64 taken;
    GError *failure; /* It is answered once the rest has been thrown away. */
    void *state;
    GDestroyNotify free_state;
};

/* Returns the message for one of an operation's events, given its metadata, or NULL for none. */
typedef json_t *Translator(const json_t *metadata);

/* Makes `params` name the inquiry's sandbox, and returns them. */
json_t *inquiry_about_sandbox(const Inquiry *inquiry, json_t *params);

/* These two take `params`. With the second, the operation's events become the answer's messages. */
json_t *inquiry_call(Inquiry *inquiry, const char *operation, json_t *params, GError **error);
json_t *inquiry_stream(Inquiry *inquiry, const char *operation, json_t *params,
                       Translator *translate, gint64 deadline, GError **error);
/* The first of those, about the inquiry's sandbox. */
json_t *inquiry_ask(Inquiry *inquiry, const char *operation, json_t *params, GError **error);

/* From Connect-Timeout-Ms, or 0. */
gint64 inquiry_timeout_ms(const Inquiry *inquiry);

/* Of a stream. The first message does this, if it has not been done. */
void inquiry_begin(Inquiry *inquiry);
/* Each takes its message. `keepalive` goes out whenever the stream is quiet. */
bool inquiry_send(Inquiry *inquiry, json_t *message);
void inquiry_keep_alive(Inquiry *inquiry, json_t *keepalive);

/* With the result, or else with the error. */
void inquiry_answer(Inquiry *inquiry, const json_t *result, const GError *error);
