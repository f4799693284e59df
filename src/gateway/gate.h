/* One sandbox's access to models. It has a token for the project's own code and one for each
 * session's agent, so that each has its own key and its own bill. A token is good only on
 * connections from that sandbox, so it ends with the sandbox. */
#pragma once

#include "account/hold.h"
#include "account/purse.h"
#include "gateway/reach.h"
#include "gateway/upstream.h"

/* Further connections are closed at once. */
#define GATEWAY_CONNECTIONS_MAX 128

typedef struct Gate Gate;

typedef struct {
    gint64 calls, tokens; /* Either may be UNBOUNDED. */
    guint at_once;
} AllowanceSize;

/* All but its size is under the bank's lock. */
typedef struct {
    AllowanceSize size;
    gint64 calls, tokens; /* Used. */
    guint under_way;
    gint64 reserved; /* Tokens, by those. */
    guint seated;
    GQueue line; /* For a seat. */
} Allowance;

/* A token, and what it stands for. It lasts as long as its gate, whose lock guards it. */
typedef struct {
    Gate *gate;
    char *token;
    char *session_id;             /* NULL for the project's own code. */
    Upstream *upstreams[VENDORS]; /* Each is NULL until a caller brings its key. */
    Upstream *keyless[VENDORS];   /* For the engine's own calls, if the latest caller had no key. */
    guint calls;                  /* Under way. */
    Settings *settings;           /* The latest caller's. */
    Allowance allowance;

    /* While its session has a turn. */
    Hold *round;
    char *chosen_model; /* If the operator chose it, which offers it. */

    /* Since grant_watch(). */
    bool answered;
    unsigned failures;
    char *trouble;
    int alarm;
} Grant;

struct Gate {
    Spender spender;
    char *workspace_name; /* NULL for a throw-away, which has a purse of its own. */
    ModelReach reach[VENDORS];
    Settings *settings;
    Hold *hold; /* It pays for the calls that no turn does. */
    Purse *purse, own_purse;
    AllowanceSize size;  /* For the project's own code. */
    gint64 growth;       /* The workspace's, which went into that. */
    int connections;     /* Atomic. */
    size_t seated_bytes; /* Under the bank's lock. */
    /* Held while a request is parsed, which can take a hundred times its size. Taken first. */
    pthread_mutex_t parsing;

    pthread_mutex_t lock; /* Guards all below. */
    pthread_cond_t call_ended;
    GPtrArray *grants;
    gint64 last_call; /* When it ended. */
    bool is_closed;
};

/* Until `reach` and `size` are set, the provider may run no tool and the project's code has no
 * allowance. A NULL `purse` gives it one of its own, with no budget. */
Gate *gate_new(Hold *hold, Purse *purse, Settings *settings);
Gate *gate_ref(Gate *gate);
void gate_unref(Gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gate, gate_unref)

/* A connection that is still being served starts no other call. */
void gate_close(Gate *gate);
/* The latest moment at which a call was under way, which may be now. */
gint64 gate_last_use(Gate *gate);

/* The session's, which is made if need be. */
Grant *gate_grant(Gate *gate, const char *session_id);
/* NULL if it is no token of this gate's. */
Grant *gate_find(Gate *gate, const char *token);

/* Those keys that the caller has take the place of earlier ones. `loans` has one for each vendor,
 * and a key serves only until that is recalled. */
void grant_borrow_keys(Grant *grant, const char *const *caller_variables, const Loan *loans,
                       Settings *settings);
Settings *grant_settings(Grant *grant);
Upstream *grant_upstream(Grant *grant, Vendor vendor);
/* For a call of the engine's own, which may also go to a server that takes no key. */
Upstream *grant_own_upstream(Grant *grant, Vendor vendor);
/* Sets the variables that vendors' clients read. */
char **grant_set_variables(const Grant *grant, char **environment);

/* Its calls are paid from `hold` until the round ends, which releases that. `model` may be NULL. */
void grant_begin_round(Grant *grant, Hold *hold, const char *model);
void grant_end_round(Grant *grant);
Hold *grant_hold(Grant *grant);
/* ERROR_FORBIDDEN if it is not offered. */
bool grant_check_model(Grant *grant, const char *model, GError **error);

/* For gateway/allowance.c. */
void grant_begin_call(Grant *grant);
void grant_end_call(Grant *grant);
/* A call whose client has hung up is recorded a moment later. This waits for that, briefly. */
void grant_settle(Grant *grant);

/* Trouble is a failure that trying again will not cure, in words for the user. Left alone, an agent
 * would go on trying for minutes, some without a word. A good answer clears it.
 *
 * This forgets what went before. Trouble that no other model would avoid raises the flag `alarm`,
 * which may be -1. */
void grant_watch(Grant *grant, int alarm);
void grant_note_answer(Grant *grant);
void grant_note_trouble(Grant *grant, const char *trouble, bool is_alarming);
unsigned grant_count_failure(Grant *grant);
bool grant_was_answered(Grant *grant);
char *grant_trouble(Grant *grant);
/* The same, but only if it has raised the alarm. */
char *grant_alarming_trouble(Grant *grant);
