/* WebSocket messages on a socket that does not block, for an owner with a poll loop. */
#pragma once

#include <poll.h>

#include "http/server.h"

/* A longer message ends the connection. */
#define WEBSOCKET_MESSAGE_MAX ((size_t)1 << 20)

typedef struct WebSocket WebSocket;
typedef void WebSocketReceiver(void *data, bool is_text, const void *bytes, size_t size);

bool websocket_is_asked_for(const HttpRequest *request);
/* What the server's Sec-WebSocket-Accept is for that key. */
char *websocket_proof(const char *key);

/* Answers a request that asks for one. It must be freed before the handler returns. */
WebSocket *websocket_accept(HttpRequest *request, WebSocketReceiver *receive, void *data);
/* After a handshake. It borrows `fd`. */
WebSocket *websocket_new(int fd, bool is_client, WebSocketReceiver *receive, void *data);
/* Sends what is queued and then says goodbye, unless the peer takes too long. */
void websocket_free(WebSocket *socket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WebSocket, websocket_free)

/* From now on. `receive` may be NULL. */
void websocket_set_receiver(WebSocket *socket, WebSocketReceiver *receive, void *data,
                            size_t message_max);
/* Ends the connection at once, with no goodbye. */
void websocket_hang_up(WebSocket *socket);

/* Only queues. An owner that is to hold bounded memory waits until it is no longer congested. */
void websocket_send(WebSocket *socket, bool is_text, const void *bytes, size_t size);
bool websocket_is_congested(const WebSocket *socket);

/* What to poll for, and what to do afterwards. An owner that has no room for a message says so, and
 * gets none. A step reads a bounded amount. It returns false once the connection has ended. */
struct pollfd websocket_wants(const WebSocket *socket, bool has_room);
bool websocket_step(WebSocket *socket, bool has_room);

/* A poll should end this often, for the pings that keep a proxy from closing the connection. */
#define WEBSOCKET_PING_MS 15000
