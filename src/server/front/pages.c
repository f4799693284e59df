#include "server/front/pages.h"

#include "server/carrier.h"
#include "server/front/answer.h"
#include "server/front/app.h"
#include "server/front/calls.h"
#include "server/front/metrics.h"
#include "server/front/openapi.h"
#include "server/front/previews.h"
#include "server/front/signin.h"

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
    {"GET", "/metrics", NEEDS_TOKEN, metrics_serve},
    {"GET", "/preview/{key}", NEEDS_HOST, previews_open_link},
    {"GET", CARRIER_PATH, NEEDS_TOKEN, calls_serve},
    {"GET", "/signin/{code}", NEEDS_HOST, signin_offer},
    {"POST", "/signin/{code}", NEEDS_HOST, signin_redeem},
    {0},
};
