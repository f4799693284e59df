#include "server/front/metrics.h"

#include "account/bank.h"
#include "engine/idle.h"
#include "engine/room_report.h"
#include "server/front/answer.h"

static void print_gauge(GString *out, const char *name, const char *help, guint value)
{
    meters_print_head(out, name, "gauge", help);
    g_string_append_printf(out, "paddock_%s %u\n", name, value);
}

static void print_peers(GString *out, Front *front)
{
    LOCKED(&front->lock);
    guint endless = 0;
    for (const GList *each = front->peers.head; each; each = each->next)
        endless += ((const Peer *)each->data)->is_endless;
    print_gauge(out, "http_connections", "Open connections.", front->peers.length);
    print_gauge(out, "http_streams", "Open event streams and WebSockets.", endless);
}

static void print_workspaces(GString *out, const json_t *counts)
{
    meters_print_head(out, "workspaces", "gauge", "Workspaces of all teams.");
    for (size_t i = 0; i < json_array_size(counts); i++)
        g_string_append_printf(out, "paddock_workspaces{state=\"%s\"} %lld\n",
                               json_get_string(json_array_get(counts, i), "state"),
                               json_get_integer(json_array_get(counts, i), "count"));
}

static void print_rooms(GString *out, Engine *engine)
{
    static const struct {
        const char *name, *help;
        glong offset;
    } gauges[] = {
        {"room_places", "What the machine holds.", offsetof(RoomCounts, places)},
        {"room_taken", "Places that are taken.", offsetof(RoomCounts, taken)},
        {"room_waiting", "Calls that wait for a place.", offsetof(RoomCounts, waiting)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++) {
        meters_print_head(out, gauges[i].name, "gauge", gauges[i].help);
        for (RoomKind kind = 0; kind < ROOM_KINDS; kind++) {
            RoomCounts counts = room_count(engine, kind);
            g_string_append_printf(out, "paddock_%s{room=\"%s\"} %u\n", gauges[i].name,
                                   room_name(kind),
                                   G_STRUCT_MEMBER(guint, &counts, gauges[i].offset));
        }
    }
}

static void print_spending(GString *out, Bank *bank)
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

/* They tell of every team, so they are for the operator's own. A viewer there can scrape them. */
bool metrics_serve(Visit *visit, GError **error)
{
    Front *front = visit->peer->front;
    if (!g_str_equal(visit->caller.team_id, front->engine->local_team_id))
        return fail(error, ERROR_FORBIDDEN, "the metrics are for the operator's own team");
    g_autoptr(json_t) counts = store_count_workspaces(front->engine->store, error);
    if (!counts)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    print_peers(out, front);
    print_gauge(out, "sandboxes", "Workspaces' sandboxes, running or frozen.",
                idle_count_sandboxes(front->engine));
    print_workspaces(out, counts);
    print_rooms(out, front->engine);
    print_spending(out, front->engine->bank);
    meters_print(front->meters, out);
    g_autoptr(Headers) headers = answer_headers("text/plain; version=0.0.4; charset=utf-8");
    http_respond(visit->request, 200, headers, out->str);
    return true;
}
