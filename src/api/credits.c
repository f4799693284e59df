#include "api/handlers.h"
#include "base/csv.h"
#include "engine/budget.h"
#include "engine/offer.h"
#include "wire/scope.h"

#define ENTRIES_MAX 1000
#define ROWS_MAX 100000
#define USUAL_DAYS 30

json_t *handle_credits(const Call *call, GError **error)
{
    const CreditSettings *rates = &call->caller->settings->credits;
    json_t *credits = bank_describe(call->engine->bank, call->caller->team_id);
    json_object_set_new(credits, "rates",
                        json_pack("{sf sf sf}", "per_dollar", in_credits(rates->per_dollar),
                                  "sandbox_hour", in_credits(rates->sandbox_hour), "build",
                                  in_credits(rates->build)));
    return credits;
}

static bool read_balance(const json_t *params, gint64 *ret, GError **error)
{
    const json_t *balance = json_object_get(params, "balance");
    double credits = json_number_value(balance);
    if (json_is_number(balance) == json_get_flag(params, "unlimited"))
        return fail(error, ERROR_INVALID, "give either \"balance\" or \"unlimited\"");
    if (credits < 0 || credits > BALANCE_MOST)
        return fail(error, ERROR_INVALID, "\"balance\" must be from 0 to a billion");
    *ret = json_is_number(balance) ? (gint64)(credits * CREDIT + 0.5) : UNBOUNDED;
    return true;
}

json_t *handle_credits_set(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    Bank *bank = call->engine->bank;
    g_autoptr(json_t) before = bank_describe(bank, caller->team_id);
    gint64 balance = 0;
    if (!read_balance(call->params, &balance, error) ||
        !bank_set(bank, &(Spender){caller->team_id, caller->person_id},
                  caller->role == ROLE_OPERATOR, balance, error))
        return NULL;
    call_audit(call, "credits.set",
               json_pack("{sO so?}", "previous", json_object_get(before, "balance"), "balance",
                         balance == UNBOUNDED ? NULL : json_real(in_credits(balance))));
    return handle_credits(call, error);
}

json_t *handle_extend(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return budget_extend(workspace, call->caller, json_object_get(call->params, "usd"), error)
               ? describe_workspace(call, workspace->id, error)
               : NULL;
}

json_t *handle_ledger(const Call *call, GError **error)
{
    bank_flush(call->engine->bank, NULL);
    return ledger_entries(call->engine->store, call->caller->team_id,
                          json_get_integer(call->params, "after"), ENTRIES_MAX, error);
}

/* The parameter, or else the day that is so many from today. */
static char *read_day(const Call *call, const char *name, int usual, GError **error)
{
    const char *given = json_get_string(call->params, name);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *midnight = given ? g_strconcat(given, "T00:00:00Z", NULL) : NULL;
    g_autoptr(GDateTime) day =
        given ? g_date_time_new_from_iso8601(midnight, NULL) : g_date_time_add_days(now, usual);
    if (day)
        return g_strdup_printf("%04d-%02d-%02d", g_date_time_get_year(day),
                               g_date_time_get_month(day), g_date_time_get_day_of_month(day));
    fail(error, ERROR_INVALID, "\"%s\" must be a day, as in 2026-07-01", name);
    return NULL;
}

static bool read_grouping(const Call *call, UsageQuery *wanted, GError **error)
{
    const char *given = json_get_string(call->params, "by");
    g_auto(GStrv) words = settings_list(given ? given : "day person workspace");
    for (char **word = words; *word; word++) {
        if (!g_strv_contains(STRV("day", "person", "workspace"), *word))
            return fail(error, ERROR_INVALID, "\"by\" must be any of day, person and workspace");
        wanted->by_day |= g_str_equal(*word, "day");
        wanted->by_person |= g_str_equal(*word, "person");
        wanted->by_workspace |= g_str_equal(*word, "workspace");
    }
    return true;
}

static json_t *columns_of(const UsageQuery *wanted)
{
    return json_pack(
        "[s* s* s* s* s s s s s s s s]", wanted->by_day ? "day" : NULL,
        wanted->by_person ? "user" : NULL, wanted->by_workspace ? "workspace_id" : NULL,
        wanted->by_workspace ? "workspace_name" : NULL, "sandbox_seconds", "builds", "model_calls",
        "input_tokens", "cached_tokens", "output_tokens", "cost_usd", "credits");
}

static json_t *describe_row(json_t *row, const json_t *columns)
{
    json_object_update_new(row,
                           json_pack("{sf sf sf}", "sandbox_seconds",
                                     (double)json_get_integer(row, "sandbox_ms") / 1000, "cost_usd",
                                     (double)json_get_integer(row, "cost") / MILLIONTHS, "credits",
                                     in_credits(json_get_integer(row, "credits"))));
    json_t *described = json_object();
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = json_string_value(json_array_get(columns, i));
        json_object_set(described, name, json_object_get(row, name));
    }
    return described;
}

/* Below an admin, people see what they themselves have used. */
json_t *handle_usage(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    g_autofree char *since = read_day(call, "since", 1 - USUAL_DAYS, error);
    g_autofree char *until = since ? read_day(call, "until", 0, error) : NULL;
    UsageQuery wanted = {caller->team_id, caller->role >= ROLE_ADMIN ? NULL : caller->person_id,
                         since, until, .rows_max = ROWS_MAX + 1};
    if (!until || !read_grouping(call, &wanted, error))
        return NULL;
    bank_flush(call->engine->bank, NULL);
    g_autoptr(json_t) rows = ledger_usage(call->engine->store, &wanted, error);
    if (!rows || (json_array_size(rows) > ROWS_MAX &&
                  !fail(error, ERROR_INVALID, "that is more than %d rows. Give a later \"since\"",
                        ROWS_MAX)))
        return NULL;
    json_t *columns = columns_of(&wanted);
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_set_new(rows, i, describe_row(json_array_get(rows, i), columns));
    return json_pack("{ss ss so sO}", "since", since, "until", until, "columns", columns, "rows",
                     rows);
}

json_t *handle_usage_csv(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(json_t) usage = handle_usage(call, error);
    if (!usage)
        return NULL;
    g_autofree char *text =
        csv_format(json_object_get(usage, "columns"), json_object_get(usage, "rows"));
    auto_close int fd = offer_stream(caller, STREAM_READ, "the table", error);
    if (fd < 0)
        return NULL;
    if (io_write(fd, text, strlen(text), &caller->wait))
        return json_object();
    fail_errno(error, "cannot pass the table");
    return NULL;
}
