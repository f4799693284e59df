/* What the whole engine remembers under a key, and only one thread at a time finds out. */
#pragma once

#include "base/json.h"
#include "wire/io.h"

typedef struct {
    json_t *notes; /* An object, which is the holder's to read and change. */
    int free_flag;
    bool is_taken;
} Memo;

/* Unlike a lock, it gives up when `wait` is over, saying that it was waiting for `what`. */
Memo *memo_take(const char *key, const char *what, const Wait *wait, GError **error);
void memo_release(Memo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memo, memo_release)
