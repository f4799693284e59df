#include "server/front/signin.h"

#include "server/front/answer.h"
#include "server/front/guard.h"
#include "server/front/pages.h"
#include "server/front/route.h"

static bool wants_json(const Visit *visit)
{
    const char *accept = visit_header(visit, "accept");
    return accept && strstr(accept, "application/json");
}

static bool turn_away(Visit *visit, GError **cause, GError **error)
{
    guard_count_failure(visit);
    if (wants_json(visit) || !error_is(*cause, ERROR_UNAUTHORIZED))
        return fail_with(error, cause);
    visit->code = error_code_name(*cause);
    page_respond(visit, 401, NULL, "This link does not work",
                 "<p>It has been used, or has expired. Ask for another.");
    return true;
}

/* The page that `paddock open` asks for, or NULL. It is one of ours, and no other site's. */
static char *wanted_page(const Visit *visit)
{
    g_autoptr(json_t) query = route_query(visit->request->target, NULL, NULL);
    const char *page = json_get_string(query, "open");
    return page && g_regex_match_simple("^/(w/[\\w.-]+)?\\z", page, G_REGEX_RAW, 0) ? g_strdup(page)
                                                                                    : NULL;
}

/* The button keeps a link from being spent by a program that only looks at it, and another site
 * from signing its visitor in as somebody else. Neither can make this header say "none". Nor is
 * anybody's session replaced by another person's unasked. */
static bool needs_no_button(Visit *visit, const Member *member)
{
    g_autofree char *page = wanted_page(visit);
    return page && g_str_equal(visit->request->method, "GET") &&
           g_strcmp0(visit_header(visit, "sec-fetch-site"), "none") == 0 &&
           (!guard_identify(visit, NULL) ||
            g_str_equal(visit->member->person_id, member->person_id));
}

bool signin_offer(Visit *visit, GError **error)
{
    if (!guard_check_rate(visit, error))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autofree char *hash = token_hash(json_get_string(visit->named, "code"));
    g_autoptr(Member) member =
        token_identify(visit->peer->front->engine->store, hash, TOKEN_LINK, NULL, &cause);
    if (!member)
        return turn_away(visit, &cause, error);
    if (needs_no_button(visit, member))
        return signin_redeem(visit, error);
    g_autofree char *body =
        g_markup_printf_escaped("<p>This link works once. It is for %s, in the team %s."
                                "<form method=post><button autofocus>Sign in</button></form>",
                                member->name, member->team_name);
    page_respond(visit, 200, NULL, "Sign in to Paddock", body);
    return true;
}

bool signin_redeem(Visit *visit, GError **error)
{
    const Front *front = visit->peer->front;
    bool is_program = wants_json(visit);
    /* Or another site could sign its visitor in as somebody else. */
    if (!guard_check_rate(visit, error) ||
        (visit_header(visit, "origin") && !guard_check_origin(visit, error)))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) token = token_redeem(
        front->engine->store, json_get_string(visit->named, "code"),
        is_program ? TOKEN_API : TOKEN_SESSION, is_program ? "login" : "browser", &cause);
    if (!token)
        return turn_away(visit, &cause, error);
    if (is_program) {
        answer_json(visit, 200, token);
        return true;
    }
    g_autofree char *cookie = site_make_cookie(&front->site, SESSION_COOKIE,
                                               json_get_string(token, "token"), SESSION_SECONDS);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "set-cookie", cookie);
    g_autofree char *page = wanted_page(visit);
    headers_add(headers, "location", page ? page : "/");
    page_respond(visit, 303, headers, "Signed in", "");
    return true;
}
