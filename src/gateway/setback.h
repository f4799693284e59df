/* What a model's refusal means, and when to try again. These are the rules of the vendors' own
 * clients, but that a spent quota is never tried again. No I/O. */
#pragma once

#include "base/json.h"
#include "http/headers.h"

/* A provider that asks for a longer wait is not waited for. */
#define RETRY_AFTER_MAX_MS (5 * 60 * 1000)

typedef enum { SETBACK_FINAL, SETBACK_PASSING, SETBACK_TOO_LONG } SetbackKind;

typedef struct {
    SetbackKind kind;
    unsigned status; /* 200 for an error inside a stream, and 0 if nothing came. */
    gint64 wait_ms;  /* What the provider asked for, or 0. */
    char words[600]; /* The provider's own, as one line of UTF-8. */
} Setback;

/* `headers` may be NULL. `body` is in either vendor's shape, or is any text. */
Setback setback_read(unsigned status, Headers *headers, const char *body);

/* Before that retry, which counts from 1. `chance` is from 0 to 1. */
gint64 setback_delay_ms(const Setback *setback, guint retry, double chance);
