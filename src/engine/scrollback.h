/* The latest of what a terminal has shown. A position counts bytes from its very first. */
#pragma once

#include "engine/screen.h"

#define SCROLLBACK_MAX ((size_t)1 << 20)

/* All zeros is an empty one. */
typedef struct {
    guint64 start, end;
    Screen screen; /* As it was at `start`. */
    char ring[SCROLLBACK_MAX];
} Scrollback;

/* `size` is SCROLLBACK_MAX at most. */
void scrollback_add(Scrollback *scrollback, const char *bytes, size_t size);
/* Some of what follows `at`, which is from `start` to `end`. It is nothing only at the end. */
const char *scrollback_at(const Scrollback *scrollback, guint64 at, size_t *ret_size);
