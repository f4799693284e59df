#include "gateway/notices.h"

#include "store/events.h"

/* Takes `details`. */
static void tell(const Gate *gate, const char *kind, json_t *details)
{
    const char *workspace_id = gate->spender.workspace_id;
    events_append(gate->hold->bank->store, workspace_id, EVENT_STATUS, workspace_id,
                  event_status_message(kind, details), NULL);
}

void notices_give(const Gate *gate, const PurseChange *change)
{
    const Purse *purse = &change->after;
    bool has_grown = purse->growth > change->before.growth,
         is_newly_short = purse_is_short(purse) && !purse_is_short(&change->before);
    if (!gate->spender.workspace_id || (!has_grown && !is_newly_short))
        return;
    store_set_spending(gate->hold->bank->store, gate->spender.workspace_id, purse->growth,
                       purse->needs);
    if (has_grown)
        tell(gate, "allowance.grown",
             json_pack("{sI so}", "growth", (json_int_t)purse->growth, "text",
                       json_sprintf("The project's code has nearly spent its allowance for model "
                                    "calls. This workspace's later sandboxes get %ld times the "
                                    "usual%s, and hold credits to match.",
                                    purse->growth,
                                    purse->growth == GROWTH_MAX ? ", which is the most" : "")));
    if (is_newly_short)
        tell(gate, "budget.waiting",
             json_pack(
                 "{sf sf so}", "budget_usd", (double)purse->budget / MILLIONTHS, "spent_usd",
                 (double)purse->spent / MILLIONTHS, "text",
                 json_sprintf("The budget is too small for another round. This workspace "
                              "waits for an owner or admin to run `paddock credits extend %s`.",
                              gate->workspace_name)));
}
