/* Carries one request to a previewed app, and its answer back, in the calling thread. Both bodies
 * stream. Each request has a connection to the app of its own and is the last on the browser's, so
 * no answer can be taken for another's. */
#pragma once

#include "gateway/preview_headers.h"

/* For the head of an answer. A development server may compile the whole app first. */
#define APP_PATIENCE_MS 300000

typedef struct PreviewProxy PreviewProxy;

typedef struct {
    PreviewView view;
    int app;   /* The proxy takes this stream. */
    int ended; /* A flag that ends all waiting. */
    GDestroyNotify done;
    void *data;
} ProxySpec;

/* These are for an HttpService's admit(), take(), handle() and finish(). */
PreviewProxy *preview_proxy_new(HttpRequest *request, const ProxySpec *spec);
bool preview_proxy_send(PreviewProxy *proxy, const void *piece, size_t size);
void preview_proxy_answer(PreviewProxy *proxy);
void preview_proxy_free(PreviewProxy *proxy);

/* In place of all those, an answer in plain text. */
void preview_refuse(HttpRequest *request, const GError *error);
