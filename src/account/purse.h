/* What one workspace may spend on models. All of its sandboxes and turns share it. */
#pragma once

#include "account/bank.h"

/* A workspace's allowances double up to this many times their size. */
#define GROWTH_MAX 4

/* Under the bank's lock. Money is in millionths of a dollar. */
typedef struct {
    gint64 budget; /* Or UNBOUNDED. */
    gint64 spent, reserved;
    guint calls;   /* Under way. */
    gint64 needs;  /* The least that its agent's latest call could have been made for. */
    gint64 growth; /* From 1. */
} Purse;

/* `dollars` is a workspace's choice, which may be NULL. */
gint64 budget_from(const json_t *dollars);

/* A new reference. It is read from the store the first time. */
Purse *purse_of(Bank *bank, const char *workspace_id, GError **error);
Purse *purse_ref(Purse *purse);
void purse_unref(Purse *purse);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Purse, purse_unref)

/* Once its workspace has left the store. Calls that are under way keep theirs. */
void purse_forget(Bank *bank, const char *workspace_id);

Purse purse_read(Bank *bank, const Purse *purse);
void purse_set_budget(Bank *bank, Purse *purse, gint64 budget);

/* Whether its budget is too small for another round. */
static inline bool purse_is_short(const Purse *purse)
{
    return purse->budget - purse->spent < MAX(purse->needs, 1);
}

/* Why a call that could cost `needs` is refused, and the cure. `workspace` may be NULL. */
char *purse_explain(const Purse *purse, gint64 needs, const char *workspace);
