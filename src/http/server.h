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
    guint64 length;   /* Of the body, if the head gives that. */
    size_t body_max;  /* The service's, unless its admit() lowers it. */
    bool is_streamed; /* Set by admit(), to have the body go to take() and not be kept. */
    GByteArray *body;
    unsigned status; /* 0 until it is answered. */
    int hangup_fd;   /* Readable once the client has gone, for a Wait. */
    HttpExchange *exchange;
} HttpRequest;

typedef struct {
    size_t body_max;       /* A larger body gets 413. */
    unsigned idle_seconds; /* Once a request is admitted, or 0. A blocked reader counts as idle. */

    /* Sees the head. If it responds, the body is never read. */
    void (*admit)(void *data, HttpRequest *request);
    /* Sees the whole request, and must respond. */
    void (*handle)(void *data, HttpRequest *request);
    /* Optional. Sees every request last, however it has ended. */
    void (*finish)(void *data, HttpRequest *request);
    /* Sees each piece of a streamed body. Returning false ends the connection. */
    bool (*take)(void *data, HttpRequest *request, const void *piece, size_t size);
} HttpService;

/* Takes `fd`. Returns when the connection closes or has been idle too long. */
void http_serve(int fd, const HttpService *service, void *data);

void http_respond(HttpRequest *request, unsigned status, Headers *headers, const char *body);
void http_respond_bytes(HttpRequest *request, unsigned status, Headers *headers, const void *body,
                        size_t size);

/* `body` is not copied. */
void http_respond_static(HttpRequest *request, unsigned status, Headers *headers, const void *body,
                         size_t size);

/* Returns the bytes it wrote, 0 at the end, or -1 to cut the connection. Each piece is sent
 * before the next is asked for. */
typedef ssize_t HttpBodyReader(void *data, char *buffer, size_t size);

void http_respond_streamed(HttpRequest *request, unsigned status, Headers *headers,
                           HttpBodyReader *read, void *data, GDestroyNotify done);

/* An answer that the handler writes itself, after which the connection ends. One that lacks
 * http_end() is seen to be cut. A write fails once the client has taken nothing for a while. */
void http_begin(HttpRequest *request, unsigned status, Headers *headers);
bool http_write(HttpRequest *request, const void *bytes, size_t size);
bool http_can_write(const HttpRequest *request);
void http_end(HttpRequest *request);

/* Answers with 101. The socket is the handler's to use until it returns. */
int http_switch(HttpRequest *request, Headers *headers);

/* The same for any answer, whose head the handler writes too. */
int http_take_socket(HttpRequest *request, unsigned status);
bool http_takes_chunks(const HttpRequest *request);
