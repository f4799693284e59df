/* HTTP/1.1 on one connection, in the calling thread. Handlers may block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "http/headers.h"

typedef struct HttpExchange HttpExchange;

typedef struct {
    const char *method;
    const char *target; /* Path and query exactly as sent, never decoded. */
    Headers *headers;
    GByteArray *body;
    int hangup_fd; /* Readable once the client has gone, for a Wait. */
    HttpExchange *exchange;
} HttpRequest;

typedef struct {
    size_t body_max;       /* A larger body gets 413. */
    unsigned idle_seconds; /* Once a request has been admitted. A blocked reader counts as idle. */
                           /* Sees the head. If it responds, the body is never read. */
    void (*admit)(void *data, HttpRequest *request);
    /* Sees the whole request, and must respond. */
    void (*handle)(void *data, HttpRequest *request);
} HttpService;

/* Takes `fd`. Returns when the connection closes or has been idle too long. */
void http_serve(int fd, const HttpService *service, void *data);

void http_respond(HttpRequest *request, unsigned status, Headers *headers, const char *body);

/* Returns the bytes it wrote, 0 at the end, or -1 to cut the connection. Each piece is sent
 * before the next is asked for. */
typedef ssize_t HttpBodyReader(void *data, char *buffer, size_t size);

void http_respond_streamed(HttpRequest *request, unsigned status, Headers *headers,
                           HttpBodyReader *read, void *data, GDestroyNotify done);
