#include "server/front/guard.h"

#include "account/lending.h"
#include "base/string_sets.h"
#include "http/websocket.h"
#include "store/tokens.h"

void guard_note_address(Visit *visit)
{
    const char *chain =
        visit->peer->front->site.has_proxy ? visit_header(visit, "x-forwarded-for") : NULL;
    /* Only the last is the proxy's own word. */
    g_autofree char *last =
        chain ? g_strstrip(g_strdup(strrchr(chain, ',') ? strrchr(chain, ',') + 1 : chain)) : NULL;
    bool is_address = last && g_str_is_ascii(last) && g_hostname_is_ip_address(last);
    g_strlcpy(visit->address, is_address ? last : visit->peer->address, sizeof visit->address);
}

bool guard_check_host(const Visit *visit, GError **error)
{
    return site_has_host(&visit->peer->front->site, visit_header(visit, "host")) ||
           fail(error, ERROR_FORBIDDEN,
                "the Host header names another server. If that name is this one's, start it with "
                "--url");
}

bool guard_check_origin(const Visit *visit, GError **error)
{
    HttpRequest *request = visit->request;
    const char *origin = visit_header(visit, "origin");
    const char *site = visit_header(visit, "sec-fetch-site");
    /* A plain GET has no Origin. A link from elsewhere may lead to a page, but not to the API. */
    bool is_ours =
        origin || !g_str_equal(request->method, "GET") || websocket_is_asked_for(request)
            ? site_is_origin(&visit->peer->front->site, origin, visit_header(visit, "host"))
            : visit->page || !site || g_strv_contains(STRV("same-origin", "none"), site);
    return is_ours ||
           fail(error, ERROR_FORBIDDEN,
                "a browser can ask this only from the server's own pages, and its Origin "
                "header must say so");
}

static char *shown_token(const Visit *visit, TokenKind *ret_kind)
{
    const char *bearer = headers_credentials(visit->request->headers, "bearer");
    const char *key = bearer ? bearer : visit_header(visit, "x-api-key");
    *ret_kind = key ? TOKEN_API : TOKEN_SESSION;
    return key ? g_strstrip(g_strdup(key))
               : site_read_cookie(&visit->peer->front->site, visit->request->headers,
                                  SESSION_COOKIE);
}

bool guard_check_rate(const Visit *visit, GError **error)
{
    return !throttle_is_spent(visit->peer->front->throttle, visit->address, now_ms()) ||
           fail(error, ERROR_TOO_MANY,
                "this address has shown %d wrong tokens or links. Try again in a minute",
                FAILURES_MAX);
}

void guard_count_failure(const Visit *visit)
{
    throttle_count(visit->peer->front->throttle, visit->address, now_ms());
}

void guard_fill_caller(const Visit *visit, Caller *caller)
{
    const Member *member = visit->member;
    const Caller *starter = visit->peer->front->starter;
    if (caller != &visit->caller)
        caller->token_id = g_strdup(visit->caller.token_id);
    caller->team_id = g_strdup(member->team_id);
    caller->person_id = g_strdup(member->person_id);
    caller->role = member->role;
    caller->variables = member->role == ROLE_OPERATOR
                            ? g_strdupv(starter->variables)
                            : variables_for_team(caller_variables(starter));
    caller->operators = g_strdupv(starter->variables);
    caller->umask = 022;
}

/* A good token passes whatever else has come from its address. It cannot be guessed, and otherwise
 * one stranger could lock out a whole office. */
bool guard_take_hash(Visit *visit, char *hash, TokenKind kind, GError **error)
{
    Store *store = visit->peer->front->engine->store;
    Pass *pass = &visit->pass;
    pass->hash = hash;
    pass->kind = kind;
    g_autoptr(GError) cause = NULL;
    visit->member = token_identify(store, pass->hash, pass->kind, &visit->caller.token_id, &cause);
    if (!visit->member) {
        bool may_try = guard_check_rate(visit, error);
        guard_count_failure(visit);
        return may_try && fail_with(error, &cause);
    }
    pass->person_id = visit->member->person_id;
    pass->role = visit->member->role;
    if (pass->kind == TOKEN_SESSION && !guard_check_origin(visit, error))
        return false;
    store_note_token_use(store, visit->caller.token_id);
    guard_fill_caller(visit, &visit->caller);
    return true;
}

bool guard_identify(Visit *visit, GError **error)
{
    TokenKind kind;
    g_autofree char *token = shown_token(visit, &kind);
    return token ? guard_take_hash(visit, token_hash(token), kind, error)
                 : fail(error, ERROR_UNAUTHORIZED,
                        "this needs a token, as `Authorization: Bearer TOKEN`. `paddock token "
                        "create` makes one");
}
