/* A multipart/form-data body, taken apart as it comes. It holds back no more than a part's head.
 *
 * libmicrohttpd's reader does not say where a part ends, nor whether the body was whole. */
#pragma once

#include "base/error.h"

#define MULTIPART_HEAD_MAX ((size_t)16 << 10)

typedef struct {
    /* `filename` is NULL if the part has none. */
    bool (*begin)(void *data, const char *name, const char *filename, GError **error);
    bool (*take)(void *data, const void *bytes, size_t size, GError **error);
    bool (*end)(void *data, GError **error);
} PartReader;

typedef struct Multipart Multipart;

Multipart *multipart_new(const char *content_type, const PartReader *reader, void *data,
                         GError **error);
void multipart_free(Multipart *multipart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Multipart, multipart_free)

/* After a failure it can only be freed. */
bool multipart_feed(Multipart *multipart, const void *bytes, size_t size, GError **error);
/* Fails unless the last boundary has come. */
bool multipart_finish(const Multipart *multipart, GError **error);
