/* TLS for a server. It ends here, so that all above sees a plain socket. */
#pragma once

#include "base/error.h"

typedef struct Tls Tls;

/* From PEM files. The first may hold a chain. */
Tls *tls_new(const char *certificate, const char *key, GError **error);
void tls_free(Tls *tls);

typedef void TlsService(void *data, int plain);

/* Shakes hands on `fd`, and gives `serve` the plain side, which it must close. Meanwhile a thread
 * carries the bytes. Shutting `fd` down ends it all. */
void tls_serve(const Tls *tls, int fd, TlsService *serve, void *data);
