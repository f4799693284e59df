#include <math.h>

#include "base/csv.h"
#include "cli/actions.h"
#include "cli/columns.h"
#include "cli/terminal.h"

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_credits(const json_t *credits)
{
    const json_t *rates = json_object_get(credits, "rates");
    if (json_get_flag(credits, "limited"))
        printf("The team has %.4f credits%s. Running work holds %.4f, which leaves %.4f.\n",
               number(credits, "balance"),
               json_get_flag(credits, "capped") ? ", which only the operator can raise" : "",
               number(credits, "held"), number(credits, "available"));
    else
        puts("The team's credits are unlimited. `paddock credits usage` shows what it has used.");
    printf("A dollar of model calls costs %g, an hour of a sandbox %g, and a new environment %g.\n",
           number(rates, "per_dollar"), number(rates, "sandbox_hour"), number(rates, "build"));
}

static void print_extension(const json_t *status)
{
    print_line(stdout, PLAIN, "%s now has a budget of $%g, of which it has spent $%.4f.",
               field(status, "workspace_name"), number(status, "budget_usd"),
               number(status, "total_cost_usd"));
}

/* In place of JSON's shortest form, which is hard to read in a column. */
static void fix_decimals(json_t *row, const char *key, double unit, int decimals)
{
    json_object_set_new(row, key, json_sprintf("%.*f", decimals, number(row, key) / unit));
}

static void print_usage(const json_t *usage)
{
    static const Column all[] = {
        {"DAY", "day"},
        {"USER", "user"},
        {"WORKSPACE", "workspace_name"},
        {"SECONDS", "sandbox_seconds"},
        {"BUILDS", "builds"},
        {"CALLS", "model_calls"},
        {"TOKENS IN", "input_tokens"},
        {"OUT", "output_tokens"},
        {"CREDITS", "credits"},
    };
    g_autoptr(json_t) rows = json_deep_copy(json_object_get(usage, "rows"));
    if (!json_array_size(rows)) {
        print_line(stderr, PLAIN, "Nothing was used from %s to %s.", field(usage, "since"),
                   field(usage, "until"));
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        fix_decimals(row, "sandbox_seconds", 1, 1);
        fix_decimals(row, "credits", 1, 4);
        /* A removed workspace that never had an entry in the ledger has left only its id. */
        if (*field(row, "workspace_id") && !*field(row, "workspace_name"))
            json_object_set_new(row, "workspace_name",
                                json_sprintf("%.8s", field(row, "workspace_id")));
    }
    Column shown[G_N_ELEMENTS(all) + 1] = {0};
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(all); i++)
        if (json_object_get(json_array_get(rows, 0), all[i].key))
            shown[count++] = all[i];
    print_table(rows, shown);
}

static void print_csv(const json_t *usage)
{
    g_autofree char *text =
        csv_format(json_object_get(usage, "columns"), json_object_get(usage, "rows"));
    fputs(text, stdout);
}

static void print_ledger(const json_t *entries)
{
    g_autoptr(json_t) rows = json_deep_copy(entries);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        fix_decimals(json_array_get(rows, i), "amount", 1e6, 6);
        fix_decimals(json_array_get(rows, i), "held", 1e6, 6);
    }
    print_table(rows, (const Column[]){{"ENTRY", "entry"},
                                       {"TIME", "created_at"},
                                       {"KIND", "kind"},
                                       {"USER", "user"},
                                       {"WORKSPACE", "workspace_name"},
                                       {"AMOUNT", "amount"},
                                       {"HELD", "held"},
                                       {0}});
}

/* The argument of `set`, which an Action would send as text. */
static bool take_balance(Invocation *invocation, GError **error)
{
    GPtrArray *words = invocation->arguments;
    if (!words->len || !g_str_equal(words->pdata[0], "set"))
        return true;
    const char *text = words->len == 2 ? g_ptr_array_remove_index(words, 1) : "";
    if (g_str_equal(text, "unlimited"))
        return json_object_set_new(invocation->params, "unlimited", json_true()) == 0;
    char *end;
    double balance = g_ascii_strtod(text, &end);
    return (*text && !*end && isfinite(balance) &&
            json_object_set_new(invocation->params, "balance", json_real(balance)) == 0) ||
           fail(error, ERROR_INVALID, "credits set takes a number, or the word unlimited");
}

int run_credits(Invocation *invocation, GError **error)
{
    bool wants_csv = json_get_flag(invocation->params, "csv");
    const GPtrArray *words = invocation->arguments;
    const Action actions[] = {
        {"", "", "credits.get", print_credits},
        {"set", "set N|unlimited", "credits.set", print_credits},
        {"extend", "extend [WS] [--usd USD]", "workspace.extend", print_extension, {"workspace"}},
        {"usage", "usage [OPTIONS]", "usage.get", wants_csv ? print_csv : print_usage},
        {"ledger", "ledger [--after N]", "credits.ledger", print_ledger},
        {0},
    };
    if (wants_csv &&
        (invocation->wants_json || !words->len || !g_str_equal(words->pdata[0], "usage")))
        return fail(error, ERROR_INVALID,
                    "--csv is for `paddock credits usage`, in place of --json");
    json_object_del(invocation->params, "csv");
    return take_balance(invocation, error) ? actions_run(invocation, actions, error) : EXIT_USAGE;
}
