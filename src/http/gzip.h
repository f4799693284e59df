/* A body with Content-Encoding: gzip, inflated as it comes. */
#pragma once

#include "base/error.h"

typedef struct Inflater Inflater;

/* It bounds the output, by failing. */
typedef bool InflatedReader(void *data, const void *bytes, size_t size, GError **error);

Inflater *inflater_new(InflatedReader *read, void *data);
void inflater_free(Inflater *inflater);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inflater, inflater_free)

bool inflater_feed(Inflater *inflater, const void *bytes, size_t size, GError **error);
/* Fails if the body was cut short. */
bool inflater_finish(const Inflater *inflater, GError **error);
