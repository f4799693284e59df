/* Replaces strings in a stream of any length, wherever it happens to be cut. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Replacer Replacer;

Replacer *replacer_new(void);
void replacer_free(Replacer *replacer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replacer, replacer_free)

/* Where two begin at the same place, the one that was added first is replaced. */
void replacer_add(Replacer *replacer, const char *from, const char *to);
/* Appends to `out` what is settled. With `is_last`, that is all the rest. */
void replacer_feed(Replacer *replacer, const char *bytes, size_t size, bool is_last, GString *out);
