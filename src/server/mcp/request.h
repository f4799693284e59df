/* One operation on a tool's behalf. Cancelling the tool's call ends it, with its command or check.
 */
#pragma once

#include "base/excerpt.h"
#include "client/connection.h"
#include "engine/mcp.h"

/* A longer file or patch fails the request. */
#define REQUEST_CONTENT_MAX ((size_t)16 << 20)

typedef struct {
    const Client *client;
    McpCall *call;
    const char *operation;
    json_t *params; /* May be NULL. */

    /* What came of it. */
    json_t *result;
    json_t *remarks;  /* The first few things that Paddock said meanwhile, each once. */
    GString *content; /* A file or a patch. */
    Excerpt output;   /* A command's. */
} Request;

bool request_send(Request *request, GError **error);

/* For when there is no tool's call to answer: it starts no engine, takes a few seconds at most,
 * and fails silently. */
void request_send_parting(const Client *client, const char *operation, const json_t *params);

void request_clear(Request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)
