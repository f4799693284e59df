/* A byte stream into a remote machine, as a plain socket, whatever carries it. */
#pragma once

#include "base/child.h"
#include "http/rest.h"

typedef struct Duct Duct;

/* A child's stdin and stdout. `spec->fds` is not looked at. */
Duct *duct_to_child(const ChildSpec *spec, GError **error);
/* Binary messages, each way. `headers` may be NULL. The error is as from rest_call(). */
Duct *duct_to_websocket(const Service *service, const char *path, Headers *headers,
                        const Wait *wait, GError **error);
/* The same, where each message begins with its channel, as in Kubernetes: 0 is stdin, 1 stdout,
 * and the others are complaints. */
Duct *duct_to_channels(const Service *service, const char *path, Headers *headers, const Wait *wait,
                       GError **error);
/* A POST whose connection is then taken over, as in Docker: output comes with eight-byte headers.
 */
Duct *duct_to_hijacked(const Service *service, const char *path, const json_t *body,
                       const Wait *wait, GError **error);

/* Hangs up. A child is ended. */
void duct_free(Duct *duct);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Duct, duct_free)

/* It does not block. */
int duct_socket(const Duct *duct);
/* Sends `input`, which may be NULL, and returns what comes back until the duct ends, with the start
 * of its stderr last. */
GString *duct_converse(Duct *duct, GBytes *input, const Wait *wait, GError **error);
/* Reads up to the end of `mark`, and no further. `said` gets what came and, on failure, the start
 * of stderr too. It fails with errno: EPIPE if the duct ends first, and EMSGSIZE if too much comes.
 */
bool duct_skip_to(Duct *duct, const char *mark, GString *said, const Wait *wait);
