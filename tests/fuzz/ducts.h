/* What a provider's service answers, read through a real connection to a unix socket. */
#pragma once

#include "fuzz.h"
#include "http/websocket.h"

/* The answer to a request for the bare connection, or for a WebSocket. */
void try_head(Reader input);
/* A command's output, as Docker frames it and as Kubernetes does. */
void try_pieces(Reader input);
void try_channels(Reader input);
/* Docker's report on an image that it pulls. */
void try_pull(Reader input);

/* What `collect` appends of a WebSocket's messages, as far as wslay reads them. */
GString *messages_in(Reader bytes, bool is_client, WebSocketReceiver *collect);
