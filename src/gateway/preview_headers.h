/* What a browser and a previewed app are told of each other. The app takes itself to be at
 * localhost, and can neither see nor set anything of Paddock's. Nothing here does I/O. */
#pragma once

#include "base/error.h"
#include "http/server.h"

#define PREVIEW_COOKIE "paddock_preview"

typedef struct {
    const char *origin; /* The preview's, as the browser has it. */
    guint16 port;       /* The app's. */
} PreviewView;

/* Refuses service workers, which would outlast the preview, and pages of other origins. */
bool preview_check_request(const HttpRequest *request, const PreviewView *view, GError **error);

/* The head that the app gets for a request that has passed. It is the connection's only one. */
GString *preview_request_head(const HttpRequest *request, const PreviewView *view);
bool preview_asks_for_websocket(const HttpRequest *request);

/* Adds what the browser may see of an app's header, if anything. `name` is in lower case. */
void preview_add_header(GString *head, const char *name, const char *value,
                        const PreviewView *view);
