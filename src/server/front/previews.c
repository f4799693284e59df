#include "server/front/previews.h"

#include "engine/preview_keys.h"
#include "server/front/guard.h"
#include "server/front/pages.h"
#include "server/front/peers.h"

/* A browser follows it at once. */
#define TICKET_SECONDS 60

#define NEW_LINK "<code>paddock preview --link</code> prints a new link."

static Preview *find(const Visit *visit, const char *starts_with_id)
{
    g_autofree char *id = g_strndup(starts_with_id, PREVIEW_ID_LENGTH);
    g_autoptr(GPtrArray) found = previews_list(visit->peer->front->engine, id, NULL, NULL);
    return found->len ? preview_ref(found->pdata[0]) : NULL;
}

static void turn_away(Visit *visit, unsigned status, const char *title, const char *body)
{
    visit->code = status == 401 ? "UNAUTHORIZED" : status == 403 ? "FORBIDDEN" : "NOT_FOUND";
    page_respond(visit, status, NULL, title, body);
}

static void refuse_link(Visit *visit)
{
    turn_away(visit, 403, "This link does not work",
              "<p>It has been used, or is somebody else's, or its preview has ended."
              "<p>For a preview of your own, " NEW_LINK);
}

static void redirect(Visit *visit, const char *location, const char *cookie)
{
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "location", location);
    if (cookie)
        headers_add(headers, "set-cookie", cookie);
    page_respond(visit, 303, headers, "Opening the preview", "");
}

/* Nobody but its own person can spend a link, so a chat program that opens it does no harm. */
bool previews_open_link(Visit *visit, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!guard_identify(visit, &cause)) {
        if (!error_is(cause, ERROR_UNAUTHORIZED))
            return fail_with(error, &cause);
        turn_away(visit, 401, "Sign in first",
                  "<p>A preview is only for the person who asked for it. Open the link that "
                  "<code>paddock user link</code> prints, and then this one again.");
        return true;
    }
    const Site *site = &visit->peer->front->site;
    const char *key = json_get_string(visit->named, "key");
    g_autoptr(Preview) preview = find(visit, key);
    Voucher voucher;
    if (!preview || !g_str_equal(preview->caller->person_id, visit->member->person_id) ||
        !preview_key_take(preview, KEY_LINK, key, &voucher)) {
        refuse_link(visit);
        return true;
    }
    voucher.kind = visit->pass.kind;
    g_strlcpy(voucher.hash, visit->pass.hash, sizeof voucher.hash);
    g_autofree char *ticket = preview_key_new(preview, KEY_TICKET, &voucher, TICKET_SECONDS);
    g_autofree char *origin = preview_origin(preview->id, site->url, site->preview_domain);
    g_autofree char *location = g_strconcat(origin, PREVIEW_TICKET_PATH, ticket, NULL);
    redirect(visit, location, NULL);
    return true;
}

static void let_in(Visit *visit, Preview *preview, const char *ticket)
{
    const Site *site = &visit->peer->front->site;
    guint seconds = preview->caller->settings->preview_seconds;
    Voucher voucher;
    if (!g_str_equal(visit->request->method, "GET") ||
        !preview_key_take(preview, KEY_TICKET, ticket, &voucher)) {
        refuse_link(visit);
        return;
    }
    g_autofree char *key = preview_key_new(preview, KEY_COOKIE, &voucher, seconds);
    g_autofree char *cookie = site_make_cookie(site, PREVIEW_COOKIE, key, seconds);
    redirect(visit, "/", cookie);
}

static bool has_cookie(const Visit *visit, Preview *preview, Voucher *ret)
{
    const Front *front = visit->peer->front;
    g_autofree char *key = site_read_cookie(&front->site, visit->request->headers, PREVIEW_COOKIE);
    if (!key || !preview_key_take(preview, KEY_COOKIE, key, ret))
        return false;
    g_autoptr(Member) member =
        *ret->hash ? token_identify(front->engine->store, ret->hash, ret->kind, NULL, NULL) : NULL;
    return member || !*ret->hash;
}

/* Its requests count among its person's, and are cut when their token goes. */
static void pass_on(Visit *visit, Preview *preview, Voucher *voucher, const char *host)
{
    Pass pass = {*voucher->hash ? voucher->hash : NULL, preview->caller->person_id, voucher->kind,
                 ROLE_MEMBER};
    g_autofree char *origin =
        g_strconcat(visit->peer->front->site.is_secure ? "https://" : "http://", host, NULL);
    g_autoptr(GError) error = NULL;
    visit->workspace_id = g_strdup(preview->row->id);
    if (peer_begin(visit->peer, &pass, &error))
        visit->proxy = preview_admit(preview, visit->request, origin);
    else
        preview_refuse(visit->request, error);
}

/* Any answer may be a stream, so none holds up a server that is stopping. */
static bool serve(Visit *visit, GError **error)
{
    peer_work(visit->peer, true);
    preview_proxy_answer(visit->proxy);
    return true;
}

static bool is_previews(const Site *site, const char *host)
{
    const char *domain = site->preview_domain ? site->preview_domain : "localhost";
    if (strspn(host, "0123456789abcdef") != PREVIEW_ID_LENGTH || host[PREVIEW_ID_LENGTH] != '.' ||
        !g_str_has_prefix(host + PREVIEW_ID_LENGTH + 1, domain))
        return false;
    const char *port = host + PREVIEW_ID_LENGTH + 1 + strlen(domain);
    return !*port || (*port == ':' && !port[1 + strspn(port + 1, G_CSET_DIGITS)]);
}

bool previews_admit(Visit *visit)
{
    static const Page page = {"ANY", "preview", NEEDS_NOTHING, serve};
    const Front *front = visit->peer->front;
    const char *given = visit_header(visit, "host"), *target = visit->request->target;
    g_autofree char *host = g_ascii_strdown(given ? given : "", -1);
    bool is_for_one = is_previews(&front->site, host);
    if (!is_for_one && front->starter)
        return false;
    visit->page = &page;
    g_autoptr(Preview) preview = is_for_one ? find(visit, host) : NULL;
    Voucher voucher;
    if (!preview)
        turn_away(visit, 404, "There is no preview here",
                  "<p>It may have ended. <code>paddock preview</code> starts another.");
    else if (g_str_has_prefix(target, PREVIEW_TICKET_PATH))
        let_in(visit, preview, target + strlen(PREVIEW_TICKET_PATH));
    else if (!has_cookie(visit, preview, &voucher))
        turn_away(visit, 401, "This preview opens only through its link",
                  "<p>If it is yours, " NEW_LINK);
    else
        pass_on(visit, preview, &voucher, host);
    return true;
}

/* An upload can take as long as it likes, if it keeps coming. */
bool previews_take_piece(Visit *visit, const void *piece, size_t size)
{
    peer_work(visit->peer, true);
    bool wants_more = preview_proxy_send(visit->proxy, piece, size);
    peer_rest(visit->peer);
    return wants_more;
}
