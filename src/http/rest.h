/* Calls to a service's API, whole and with the retries that are safe. */
#pragma once

#include "base/json.h"
#include "http/headers.h"
#include "http/route.h"
#include "wire/io.h"

/* A longer answer is a failure. */
#define REST_ANSWER_MAX ((size_t)32 << 20)

/* It is not changed once it is in use, so threads can share it. All members are its own. */
typedef struct {
    char *title; /* For messages, as in "E2B". */
    char *url;   /* With no slash at its end. */
    Headers *headers;
    Way way;
    /* From the body of a refusal to the service's own words, or NULL. Without it, the body's
     * "message" is taken. */
    char *(*explain)(const char *body);
} Service;

/* It goes by the proxies and certificates of `variables`, unless that is NULL. */
Service *service_new(const char *title, const char *url, const char *const *variables);
/* The same at another URL, with no headers. `way` is copied as it is. */
Service *service_at(const Service *like, const char *url);
void service_free(Service *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

typedef struct {
    const char *method, *path; /* The path has its query, and is escaped already. */
    const json_t *json;        /* The body, or else, */
    GBytes *body;              /* with a content-type among these, which may be NULL: */
    Headers *headers;
    /* A POST or a PATCH that does no harm if it arrives twice. Other methods never do. */
    bool is_repeatable;
    /* AWS's Signature Version 4, if set: "aws:amz:REGION:SERVICE", the key's id and its secret. */
    const char *signing[3];
    /* If set, takes the body of a success as it comes. Returning false ends the call. */
    bool (*on_body)(void *data, const char *bytes, size_t size, GError **error);
    void *data;
} RestCall;

typedef struct {
    unsigned status; /* 0 if none came. */
    Headers *headers;
    GString *body;
    json_t *json; /* The body, if it is JSON. */
} RestAnswer;

void rest_answer_clear(RestAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RestAnswer, rest_answer_clear)

/* Succeeds on 2xx and 304. `ret` may be NULL, and is filled on a refusal too.
 *
 * A 429 is tried again after its Retry-After, or any header whose name begins so. A 5xx or a cut is
 * tried again, with growing pauses, only if the call is repeatable. Either goes on for a minute at
 * most. The error is then ERROR_TOO_MANY for a 429, and ERROR_UNAVAILABLE for the others, after
 * which the call may or may not have had its effect. 404 is ERROR_NOT_FOUND, 409 ERROR_CONFLICT,
 * and any other refusal ERROR_FAILED. A service that is silent for two minutes counts as cut.
 * One that cannot be connected to at all gets only a few quick tries. */
bool rest_call(const Service *service, const RestCall *call, const Wait *wait, RestAnswer *ret,
               GError **error);

/* The start of what a service has said, for a message: as UTF-8, and on one line. */
char *rest_quote(const char *words);
/* The error for that answer, as above. Returns false. */
bool rest_fail(const Service *service, unsigned status, const char *body, GError **error);

/* For a loop that polls or retries: sleeps, longer with each `*round`, from 50 ms up to two
 * seconds. Fails once `wait` is over, saying that it was waiting for `what`. */
bool rest_pause(guint *round, const Wait *wait, const char *what, GError **error);
