/* The head and the tail of a stream of any length, in constant memory. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define EXCERPT_PART ((size_t)8 << 10)

typedef struct {
    uint64_t total;
    char head[EXCERPT_PART];
    char tail[EXCERPT_PART]; /* A ring, indexed by position in the stream. */
} Excerpt;

void excerpt_add(Excerpt *excerpt, const void *data, size_t size);

/* Valid UTF-8, with a line in place of what was cut. */
char *excerpt_text(const Excerpt *excerpt);

char *excerpt_of(const char *text, size_t size);
