/* Follows the requests on a connection to port 80, so that every one of them is for the name that
 * was allowed, and not only the first. Heads and chunk sizes are written anew, so the server cannot
 * see other boundaries than we did. Bodies pass as they are, and answers are not read. */
#pragma once

#include <glib.h>

#include "wire/bytes.h"

#define PLAIN_HEAD_MAX ((size_t)64 << 10)

typedef struct PlainHttp PlainHttp;

/* With `proxy`, requests are rewritten for that HTTP proxy, with the password in its URL. */
PlainHttp *plain_http_new(const char *name, const char *proxy);
void plain_http_free(PlainHttp *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlainHttp, plain_http_free)

/* Appends what may be sent on. Once this has failed, nothing more may be. */
bool plain_http_feed(PlainHttp *http, Reader in, Buffer *out);
/* Shows it what the server says, so that it can stand aside for a WebSocket. */
void plain_http_observe(PlainHttp *http, Reader answer);
bool plain_http_awaits_answer(const PlainHttp *http);
