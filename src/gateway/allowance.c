#include "gateway/allowance.h"

#include "gateway/notices.h"

/* Rather than be cut shorter than this, a call is judged by a guess at its input. */
#define OUTPUT_AMPLE 4096
/* For a model of unknown make, whose server may refuse a cap beyond its context. */
#define OUTPUT_MODEST 16384
#define NEARLY_SPENT_PERCENT 80

/* Of each bound: what is left, and whether calls under way may yet give some back. */
typedef struct {
    gint64 left[BOUNDS];
    bool may_grow[BOUNDS];
} Room;

static gint64 left_of(gint64 most, gint64 taken)
{
    return most == UNBOUNDED ? UNBOUNDED : MAX(most - taken, 0);
}

static Room room_for(const Reservation *call)
{
    const Allowance *allowance = &call->grant->allowance;
    const Purse *purse = call->grant->gate->purse;
    return (Room){
        {left_of(allowance->size.tokens, allowance->tokens + allowance->reserved),
         left_of(purse->budget, purse->spent + purse->reserved), hold_room(call->hold)},
        {allowance->under_way > 0, purse->calls > 0, call->hold->account->calls > 0},
    };
}

static gint64 amount_in(Bound bound, const Reservation *call, gint64 input, gint64 cap)
{
    Tokens tokens = estimate_tokens(&call->estimate, input, cap);
    if (bound == BOUND_TOKENS)
        return input + tokens.output;
    gint64 cost = price_cost(&call->estimate.price, &tokens);
    return bound == BOUND_BUDGET ? cost : hold_credits_for(call->hold, cost);
}

/* The first bound that a call of that size would pass, or BOUNDS. */
static Bound obstacle_to(const Reservation *call, const Room *room, gint64 input, gint64 cap)
{
    Bound bound = 0;
    while (bound < BOUNDS && amount_in(bound, call, input, cap) <= room->left[bound])
        bound++;
    return bound;
}

static gint64 least_cost(const Reservation *call)
{
    return amount_in(BOUND_BUDGET, call, call->estimate.input_wary, call->estimate.output_least);
}

static bool is_out_of_calls(const Allowance *allowance)
{
    return allowance->calls + allowance->under_way >= allowance->size.calls;
}

static bool should_wait(const Reservation *call, const Room *room)
{
    const Allowance *allowance = &call->grant->allowance;
    if (is_out_of_calls(allowance))
        return allowance->under_way > 0;
    for (Bound bound = 0; bound < BOUNDS; bound++)
        if (room->may_grow[bound] &&
            amount_in(bound, call, call->estimate.input_most, call->cap) > room->left[bound])
            return true;
    return false;
}

/* Lowers the cap until the call fits. Returns the bound that leaves no room for it, or BOUNDS. */
static Bound fit(Reservation *call, const Room *room)
{
    const Estimate *estimate = &call->estimate;
    gint64 ample = MIN(call->cap, OUTPUT_AMPLE), low = estimate->output_least;
    gint64 input = obstacle_to(call, room, estimate->input_most, ample) == BOUNDS
                       ? estimate->input_most
                       : estimate->input_wary;
    Bound obstacle = obstacle_to(call, room, input, low);
    while (obstacle == BOUNDS && obstacle_to(call, room, input, call->cap) != BOUNDS) {
        gint64 middle = low + (call->cap - low + 1) / 2;
        if (obstacle_to(call, room, input, middle) == BOUNDS)
            low = middle;
        else
            call->cap = middle - 1;
    }
    return obstacle;
}

static bool refuse(const Reservation *call, Bound obstacle, GError **error)
{
    const Allowance *allowance = &call->grant->allowance;
    const Account *account = call->hold->account;
    const char *cure =
        "A new sandbox has a new one, and [allowance] in " SETTINGS_FILE " sets its size";
    call->hold->bank->totals.refused_calls++;
    if (obstacle == BOUND_CREDITS)
        return fail(error, ERROR_OUT_OF_CREDITS,
                    "out of credits: this call needs %g, and %g are left for it. %s can add more "
                    "with `paddock credits set N`",
                    in_credits(hold_credits_for(call->hold, least_cost(call))),
                    in_credits(hold_room(call->hold)),
                    account->is_capped ? "The server's operator" : "An owner");
    if (obstacle == BOUND_BUDGET) {
        const Gate *gate = call->grant->gate;
        g_autofree char *words = purse_explain(gate->purse, least_cost(call), gate->workspace_name);
        return fail(error, ERROR_OUT_OF_CREDITS, "%s", words);
    }
    if (obstacle == BOUND_TOKENS)
        return fail(
            error, ERROR_OUT_OF_CREDITS,
            "this sandbox's allowance of %ld tokens is spent: calls have used %ld, and this "
            "one needs %ld. %s",
            allowance->size.tokens, allowance->tokens,
            amount_in(BOUND_TOKENS, call, call->estimate.input_wary, call->estimate.output_least),
            cure);
    return fail(error, ERROR_OUT_OF_CREDITS, "this sandbox's allowance of %ld calls is spent. %s",
                allowance->size.calls, cure);
}

/* A call that names no cap would otherwise reserve most of an allowance, and run alone. */
static gint64 wanted_cap(const Estimate *estimate, const AllowanceSize *size)
{
    if (estimate->has_cap || size->tokens == UNBOUNDED)
        return estimate->output;
    gint64 share = MAX(size->tokens / (size->at_once + 1), OUTPUT_AMPLE);
    return MIN(estimate->output,
               model_is_openais(estimate->model) ? share : MIN(share, OUTPUT_MODEST));
}

static void take(Reservation *call, const Room *room)
{
    Allowance *allowance = &call->grant->allowance;
    Purse *purse = call->grant->gate->purse;
    for (Bound bound = 0; bound < BOUNDS; bound++) {
        gint64 most = amount_in(bound, call, call->estimate.input_most, call->cap);
        call->amounts[bound] = MIN(most, room->left[bound]);
    }
    allowance->under_way++;
    allowance->reserved += call->amounts[BOUND_TOKENS];
    purse->calls++;
    purse->reserved += call->amounts[BOUND_BUDGET];
    hold_reserve(call->hold, call->amounts[BOUND_CREDITS]);
}

/* An agent's next round sends at least what its latest call did. */
static void note_need(const Reservation *call)
{
    Purse *purse = call->grant->gate->purse;
    if (call->grant->session_id && !purse_is_short(purse))
        purse->needs = least_cost(call);
}

static void note_growth(Grant *grant, bool is_spent)
{
    Allowance *allowance = &grant->allowance;
    Gate *gate = grant->gate;
    if (grant->session_id || !allowance->size.calls || !allowance->size.tokens)
        return;
    if (is_spent || allowance->calls * 100 >= allowance->size.calls * NEARLY_SPENT_PERCENT ||
        allowance->tokens * 100 >= allowance->size.tokens * NEARLY_SPENT_PERCENT)
        gate->purse->growth = CLAMP(gate->growth * 2, gate->purse->growth, GROWTH_MAX);
}

static bool decide(Reservation *call, const Wait *wait, PurseChange *change, GError **error)
{
    Grant *grant = call->grant;
    Bank *bank = call->hold->bank;
    LOCKED(&bank->lock);
    Room room = room_for(call);
    for (; should_wait(call, &room); room = room_for(call))
        if (!account_await(bank, call->hold->account, wait))
            return fail(error, wait_timeout(wait) ? ERROR_CANCELLED : ERROR_TIMED_OUT,
                        "the call was still waiting for those before it");
    if (is_out_of_calls(&grant->allowance))
        return refuse(call, BOUNDS, error);
    gint64 wanted = call->cap;
    Bound obstacle = fit(call, &room);
    if (obstacle == BOUNDS) {
        bank->totals.lowered_calls += call->cap < wanted;
        take(call, &room);
        return true;
    }
    change->before = *grant->gate->purse;
    if (obstacle == BOUND_BUDGET)
        note_need(call);
    note_growth(grant, obstacle == BOUND_TOKENS);
    change->after = *grant->gate->purse;
    return refuse(call, obstacle, error);
}

bool allowance_reserve(Grant *grant, const Estimate *estimate, GByteArray *body, const Wait *wait,
                       Reservation *ret, GError **error)
{
    g_autoptr(Hold) hold = grant_hold(grant);
    Reservation call = {grant, hold, *estimate, wanted_cap(estimate, &grant->allowance.size)};
    PurseChange change = {0};
    if (!decide(&call, wait, &change, error)) {
        notices_give(grant->gate, &change);
        return false;
    }
    if (call.cap < estimate->output && estimate->cap_fields[0])
        estimate_lower_cap(estimate, call.cap, body);
    grant_begin_call(grant);
    hold_ref(hold);
    *ret = call;
    return true;
}

static void count(const Reservation *call, const Usage *usage)
{
    Allowance *allowance = &call->grant->allowance;
    Totals *totals = &call->hold->bank->totals;
    allowance->calls++;
    allowance->tokens += tokens_in(&usage->tokens) + usage->tokens.output;
    note_need(call);
    call->grant->gate->purse->spent += usage->cost;
    note_growth(call->grant, false);
    totals->calls++;
    totals->input_tokens += tokens_in(&usage->tokens);
    totals->output_tokens += usage->tokens.output;
    totals->cost += usage->cost;
}

/* Takes `charge`. */
static PurseChange give_back(const Reservation *call, LedgerEntry *charge)
{
    Allowance *allowance = &call->grant->allowance;
    Purse *purse = call->grant->gate->purse;
    LOCKED(&call->hold->bank->lock);
    Purse before = *purse;
    allowance->under_way--;
    allowance->reserved -= call->amounts[BOUND_TOKENS];
    purse->calls--;
    purse->reserved -= call->amounts[BOUND_BUDGET];
    if (charge)
        count(call, &charge->usage);
    hold_settle(call->hold, call->amounts[BOUND_CREDITS], charge);
    return (PurseChange){before, *purse};
}

static LedgerEntry *bill(const Reservation *call, Meter *meter)
{
    const Estimate *estimate = &call->estimate;
    meter_finish(meter, estimate->input_likely, call->cap * estimate->answers);
    const char *model = *meter->model ? meter->model : estimate->model;
    Usage *usage = &meter->usage;
    g_autoptr(Settings) settings = grant_settings(call->grant);
    prices_apply(settings->prices, model, usage);
    LedgerEntry *charge = ledger_entry_new(LEDGER_MODEL, &call->hold->spender);
    charge->amount = -hold_credits_for(call->hold, usage->cost);
    charge->session_id = g_strdup(call->grant->session_id);
    charge->model = g_utf8_make_valid(model, -1);
    charge->usage = *usage;
    return charge;
}

void allowance_settle(Reservation *call, Meter *meter)
{
    if (!call->hold)
        return;
    PurseChange change = give_back(call, meter->text ? bill(call, meter) : NULL);
    bank_flush(call->hold->bank, NULL);
    notices_give(call->grant->gate, &change);
    g_clear_pointer(&call->hold, hold_unref);
    grant_end_call(call->grant);
}
