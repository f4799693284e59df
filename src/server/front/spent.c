#include "server/front/spent.h"

#include "server/front/meters.h"

void spent_print(GString *out, Bank *bank)
{
    Totals totals = bank_totals(bank);
    const struct {
        const char *name, *help, *labels; /* Only the first row of a name has its help. */
        double value;
    } counters[] = {
        {"model_calls_total", "Model calls that were charged.", "", (double)totals.calls},
        {"model_calls_refused_total", "For want of allowance, budget or credits.", "",
         (double)totals.refused_calls},
        {"model_calls_lowered_total", "Calls whose output cap did not fit.", "",
         (double)totals.lowered_calls},
        {"model_tokens_total", "Tokens of those that were charged.", "{direction=\"input\"}",
         (double)totals.input_tokens},
        {"model_tokens_total", NULL, "{direction=\"output\"}", (double)totals.output_tokens},
        {"model_dollars_total", "Their cost by the price list.", "",
         (double)totals.cost / MILLIONTHS},
        {"credits_charged_total", "Credits of all teams.", "{kind=\"model\"}",
         in_credits(totals.charged[LEDGER_MODEL])},
        {"credits_charged_total", NULL, "{kind=\"sandbox\"}",
         in_credits(totals.charged[LEDGER_SANDBOX])},
        {"credits_charged_total", NULL, "{kind=\"build\"}",
         in_credits(totals.charged[LEDGER_BUILD])},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        if (counters[i].help)
            meters_print_head(out, counters[i].name, "counter", counters[i].help);
        g_string_append_printf(out, "paddock_%s%s %.15g\n", counters[i].name, counters[i].labels,
                               counters[i].value);
    }
}
