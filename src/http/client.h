/* One HTTP request at a time, its answer read as it arrives. Redirects are never followed. */
#pragma once

#include "base/error.h"
#include "http/headers.h"
#include "http/route.h"
#include "wire/io.h"

typedef struct HttpClient HttpClient;

/* Connections are kept between one client's requests. */
HttpClient *http_client_new(void);
void http_client_free(HttpClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)

typedef struct {
    const char *url;
    Headers *headers;
    /* NULL for a GET, and else a POST. It must last until the request ends. */
    const GByteArray *body;
    const Way *way;
    const char *method; /* In place of either, unless it is NULL. */
    /* NULL, or as RestCall.signing. */
    const char *const *signing;
} HttpCall;

/* Returns once the answer's head is in. */
bool http_client_send(HttpClient *client, const HttpCall *call, const Wait *wait, GError **error);
/* After a failure: whether nothing can have arrived, for want of a connection. */
bool http_client_was_unreachable(const HttpClient *client);
unsigned http_client_status(const HttpClient *client);
Headers *http_client_headers(const HttpClient *client);

/* 0 at the end of the body, -1 on failure. The server is read no faster than this is called. */
ssize_t http_client_read(HttpClient *client, char *buffer, size_t size, const Wait *wait,
                         GError **error);

/* Ends the request, hanging up if its answer is not over. */
void http_client_finish(HttpClient *client);
