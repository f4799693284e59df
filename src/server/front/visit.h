/* One request: finding what it is for, who is asking, and whether they may. */
#pragma once

#include "api/operations.h"
#include "gateway/preview_proxy.h"
#include "server/front/front.h"

#define STRANGER_BODY_MAX ((size_t)4 << 10)
#define BODY_MAX ((size_t)1 << 20)
#define BULK_MAX ((size_t)16 << 20)

typedef struct Visit Visit;
typedef struct Inquiry Inquiry;

/* What is not an operation. */
typedef struct {
    const char *method, *path;
    enum { NEEDS_TOKEN, NEEDS_HOST, NEEDS_NOTHING } needs;
    /* Answers, or fails and leaves that to the caller. */
    bool (*serve)(Visit *visit, GError **error);
} Page;

struct Visit {
    Caller caller; /* First, so that its functions can find the rest. */
    Peer *peer;
    HttpRequest *request;
    gint64 began;
    char address[INET6_ADDRSTRLEN];

    /* One of these, once it has been found, with the parameters in its path. */
    const Operation *operation;
    const Page *page;
    json_t *named;
    PreviewProxy *proxy; /* If it goes on to a preview's app. */
    Inquiry *inquiry;    /* If it is from one of E2B's SDKs. */

    Member *member; /* NULL for a stranger. */
    Pass pass;      /* It owns the hash. */
    char *workspace_id;
    const char *code; /* Of the error that it was answered with. */
};

/* Its data is a Peer. */
extern const HttpService visit_service;

static inline const char *visit_header(const Visit *visit, const char *name)
{
    return headers_get(visit->request->headers, name);
}
