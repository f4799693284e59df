#include "server/front/app.h"

#include "server/front/assets.h"
#include "server/front/guard.h"
#include "server/front/pages.h"

#define PAGE "index.html"

/* Nothing inline and nothing from elsewhere. No string can become markup but through the sanitiser.
 * Pictures are refused even from here, or a reply could make a browser call the API. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                                \
    "require-trusted-types-for 'script'; trusted-types dompurify"

static const Asset *find(const char *name)
{
    const Asset *asset = web_assets;
    while (asset->name && !g_str_equal(asset->name, name))
        asset++;
    return asset->name ? asset : NULL;
}

bool app_is_built(void)
{
    return find(PAGE) != NULL;
}

static void send_asset(Visit *visit, const Asset *asset, const char *caching)
{
    const char *encodings = visit_header(visit, "accept-encoding");
    bool zips = encodings && strstr(encodings, "gzip");
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", asset->content_type);
    headers_add(headers, "cache-control", caching);
    headers_add(headers, "vary", "accept-encoding");
    headers_add(headers, "content-security-policy", POLICY);
    headers_add(headers, "x-content-type-options", "nosniff");
    headers_add(headers, "x-dns-prefetch-control", "off");
    headers_add(headers, "referrer-policy", "same-origin");
    if (zips)
        headers_add(headers, "content-encoding", "gzip");
    http_respond_static(visit->request, 200, headers, zips ? asset->gzipped : asset->plain,
                        zips ? asset->gzipped_size : asset->plain_size);
}

bool app_serve_page(Visit *visit, GError **error)
{
    if (!guard_identify(visit, NULL))
        page_respond(visit, 401, NULL, "Sign in to Paddock",
                     "<p>Run <code>paddock open</code>, or open your invitation."
                     "<p>A browser where you are signed in can make a link for this one, under "
                     "Team and Tokens. So can <code>paddock user link</code>.");
    else if (!app_is_built())
        page_respond(visit, 200, NULL, "This Paddock has no web app",
                     "<p>It was built without Node. In its source folder, run <code>make "
                     "web</code> and then <code>make install</code>."
                     "<p>You are signed in, and <a href='/openapi.json'>the API</a> works.");
    else
        send_asset(visit, find(PAGE), "no-store");
    return true;
}

/* Their names hold a hash of their content. */
bool app_serve_file(Visit *visit, GError **error)
{
    const char *name = json_get_string(visit->named, "file");
    const Asset *asset = g_str_equal(name, PAGE) ? NULL : find(name);
    if (asset)
        send_asset(visit, asset, "max-age=31536000, immutable");
    return asset || fail(error, ERROR_NOT_FOUND, "the web app has no such file. Reload the page");
}
