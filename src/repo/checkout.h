/* A commit's files with a .git of their own, made once and shared read-only by sandboxes as their
 * lowest layer. A checkout is only a cache: any that is missing is made again. */
#pragma once

#include "repo/modules.h"

typedef struct {
    char *layer;   /* Laid out as wire/jail_protocol.h says. */
    char *history; /* The objects that its .git borrows. */
    char *tree;    /* The commit's, or NULL if an earlier version made this checkout. */
    int in_use;    /* A shared lock, which keeps checkout_sweep() away. */
} Checkout;

typedef bool CheckoutAdopter(const char *layer, const void *data, GError **error);

/* Without `in_mirror` the commit is one from repo_first_commit(), and the checkout gets a copy of
 * just its objects. `adopt` sees a new layer before it is sealed. */
Checkout *checkout_get(const Repo *repo, const char *commit, bool in_mirror, CheckoutAdopter *adopt,
                       const void *data, const Wait *wait, GError **error);
void checkout_free(Checkout *checkout);

/* Has the next sandbox get a new one, now that more of its files can be had. */
void checkout_forget(const Repo *repo, const char *commit);

/* Writes what makes a submodule a repository, and no other file, under a project's `top`. */
bool checkout_describe_module(const Repo *repo, const Module *module, const char *top,
                              const Wait *wait, GError **error);

/* Removes the checkouts that nothing uses, but for the latest, which the next command will want. */
void checkout_sweep(const Repo *repo);
void checkout_sweep_all(const Repo *repo);

/* The set of commits that have one. */
GHashTable *checkout_list(const Repo *repo);
