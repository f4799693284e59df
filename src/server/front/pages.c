#include "server/front/pages.h"

#include "engine/idle.h"
#include "engine/room_report.h"
#include "server/carrier.h"
#include "server/front/answer.h"
#include "server/front/app.h"
#include "server/front/calls.h"
#include "server/front/openapi.h"
#include "server/front/previews.h"
#include "server/front/signin.h"
#include "server/front/spent.h"

#define STYLE                                                                                      \
    ":root{color-scheme:light dark}body{font:1rem/1.6 system-ui;max-width:30rem;"                  \
    "margin:20vh auto;padding:0 1.25rem}h1{font-size:1.5rem}button{font:600 1rem system-ui;"       \
    "padding:.6rem 1.5rem;border:0;border-radius:.4rem;background:CanvasText;color:Canvas;"        \
    "cursor:pointer}"

void page_respond(Visit *visit, unsigned status, Headers *headers, const char *title,
                  const char *body)
{
    g_autoptr(Headers) all = headers ? g_hash_table_ref(headers) : headers_new();
    headers_add(all, "content-type", "text/html; charset=utf-8");
    headers_add(all, "cache-control", "no-store");
    /* With no referrer at all, a browser would give a form's Origin as null. */
    headers_add(all, "referrer-policy", "same-origin");
    headers_add(
        all, "content-security-policy",
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'");
    g_autofree char *heading = g_markup_escape_text(title, -1);
    g_autofree char *page = g_strdup_printf(
        "<!doctype html>\n<html lang=en><meta name=viewport content='width=device-width'>"
        "<link rel=icon href=data:,><title>%1$s</title><style>" STYLE
        "</style>\n<main><h1>%1$s</h1>\n%2$s</main></html>\n",
        heading, body);
    http_respond(visit->request, status, all, page);
}

static bool serve_health(Visit *visit, GError **error)
{
    g_autoptr(json_t) health = json_pack("{ss}", "status", "ok");
    answer_json(visit, 200, health);
    return true;
}

static bool serve_openapi(Visit *visit, GError **error)
{
    g_autoptr(json_t) document = openapi_describe(visit->peer->front->site.url);
    answer_json(visit, 200, document);
    return true;
}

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

/* They tell of every team, so they are for the operator's own. A viewer there can scrape them. */
static bool serve_metrics(Visit *visit, GError **error)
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
    spent_print(out, front->engine->bank);
    meters_print(front->meters, out);
    g_autoptr(Headers) headers = answer_headers("text/plain; version=0.0.4; charset=utf-8");
    http_respond(visit->request, 200, headers, out->str);
    return true;
}

const Page pages[] = {
    {"GET", "/", NEEDS_HOST, app_serve_page},
    {"GET", "/new", NEEDS_HOST, app_serve_page},
    {"GET", "/projects", NEEDS_HOST, app_serve_page},
    {"GET", "/team", NEEDS_HOST, app_serve_page},
    {"GET", "/team/{view}", NEEDS_HOST, app_serve_page},
    {"GET", "/w/{workspace}", NEEDS_HOST, app_serve_page},
    {"GET", "/w/{workspace}/{view}", NEEDS_HOST, app_serve_page},
    {"GET", "/app/{file}", NEEDS_HOST, app_serve_file},
    {"GET", "/healthz", NEEDS_NOTHING, serve_health},
    {"GET", "/openapi.json", NEEDS_TOKEN, serve_openapi},
    {"GET", "/metrics", NEEDS_TOKEN, serve_metrics},
    {"GET", "/preview/{key}", NEEDS_HOST, previews_open_link},
    {"GET", CARRIER_PATH, NEEDS_TOKEN, calls_serve},
    {"GET", "/signin/{code}", NEEDS_HOST, signin_offer},
    {"POST", "/signin/{code}", NEEDS_HOST, signin_redeem},
    {0},
};
