/* A connection to a server, through any proxy. TLS ends on a thread, so its owner sees a plain
 * socket. That socket is closed once the server has been silent for a minute. */
#pragma once

#include "http/headers.h"
#include "http/route.h"
#include "wire/io.h"

typedef struct Outgoing Outgoing;

/* `url` has a scheme, a host and perhaps a port. */
Outgoing *outgoing_open(const char *url, const Way *way, const Wait *wait, GError **error);
void outgoing_free(Outgoing *outgoing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outgoing, outgoing_free)

int outgoing_socket(const Outgoing *outgoing);

/* POSTs that JSON and asks for the bare connection, as Docker's clients do. Otherwise as below. */
unsigned outgoing_take_over(Outgoing *outgoing, const char *path, Headers *headers,
                            const char *json, GString *body, const Wait *wait, GError **error);

/* Asks for a WebSocket, and returns the status, or 0 on failure. Unless that is 101, `body` gets
 * the start of the answer's. */
unsigned outgoing_upgrade(Outgoing *outgoing, const char *path, Headers *headers, GString *body,
                          const Wait *wait, GError **error);
