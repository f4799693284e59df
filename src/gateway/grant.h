/* One sandbox's access to models: its token, and what that token stands for. The token is good
 * only on connections from that sandbox, so it ends with the sandbox. */
#pragma once

#include "base/threads.h"
#include "gateway/reach.h"
#include "gateway/upstream.h"
#include "store/usage.h"

/* Further connections are closed at once. */
#define GATEWAY_CONNECTIONS_MAX 32

typedef struct {
    char *token;
    Store *store;
    Spender spender;
    ModelReach reach;
    int connections; /* Atomic. */

    pthread_mutex_t lock; /* Guards all below. */
    Upstream *upstream;   /* NULL until a caller brings a key. */
    bool answered;        /* Since grant_forget_outcome(). */
    unsigned failures;    /* Since then too. */
    char *trouble;
} Grant;

Grant *grant_new(Store *store, const Spender *spender, ModelReach reach);
Grant *grant_ref(Grant *grant);
void grant_unref(Grant *grant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grant, grant_unref)

void grant_set_upstream(Grant *grant, Upstream *upstream);
Upstream *grant_upstream(Grant *grant);

/* Sets the variables that vendors' clients read. */
char **grant_set_variables(const Grant *grant, char **environment);

/* Trouble is a failure that trying again will not cure, in words for the user. Left alone, an agent
 * would go on trying for minutes. A good answer clears it. */
void grant_note_answer(Grant *grant);
void grant_note_trouble(Grant *grant, const char *trouble);
void grant_forget_outcome(Grant *grant);
unsigned grant_count_failure(Grant *grant);
bool grant_was_answered(Grant *grant);
char *grant_trouble(Grant *grant);
