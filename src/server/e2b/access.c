#include "server/e2b/access.h"

#include "account/vault.h"
#include "server/front/guard.h"
#include "store/terms.h"
#include "store/tokens.h"
#include "wire/guest_protocol.h"

#define PURPOSE "e2b access tokens"
#define E2B_PREFIX "e2b_"
#define OUR_PREFIX "pdk_"

/* Some SDKs refuse to send a key that does not begin as E2B's do. */
bool e2b_check_key(Inquiry *inquiry, GError **error)
{
    Visit *visit = inquiry->visit;
    const char *given = visit_header(visit, "x-api-key");
    given = given ? given : headers_credentials(visit->request->headers, "bearer");
    if (!given)
        return fail(error, ERROR_UNAUTHORIZED,
                    "this needs a token, as E2B_API_KEY. `paddock token create` makes one");
    g_autofree char *token = g_strstrip(g_strdup(given));
    if (g_str_has_prefix(token, E2B_PREFIX))
        memcpy(token, OUR_PREFIX, sizeof OUR_PREFIX - 1);
    return guard_take_hash(visit, token_hash(token), TOKEN_API, error);
}

static char *token_for(const char *secret, const char *workspace_id, const char *token_id)
{
    g_autofree char *names = g_strconcat(workspace_id, ".", token_id, NULL);
    g_autofree char *mark = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret,
                                                      strlen(secret), names, -1);
    return g_strconcat(names, ".", mark, NULL);
}

char *e2b_issue_token(const Inquiry *inquiry, GError **error)
{
    const Visit *visit = inquiry->visit;
    const char *token_id = visit->caller.token_id;
    const Engine *engine = visit->peer->front->engine;
    g_autofree char *secret = vault_derive(engine->state, PURPOSE, true, error);
    return secret && store_add_keyholder(engine->store, visit->workspace_id, token_id, error)
               ? token_for(secret, visit->workspace_id, token_id)
               : NULL;
}

/* By their hashes, so that the time that it takes tells nothing. */
static bool is_same_secret(const char *one, const char *other)
{
    g_autofree char *first = token_hash(one), *second = token_hash(other);
    return g_str_equal(first, second);
}

static bool accept_holder(Visit *visit, const char *workspace_id, const char *token_id,
                          GError **error)
{
    char *hash = store_token_hash(visit->peer->front->engine->store, token_id);
    visit->workspace_id = g_strdup(workspace_id);
    return guard_take_hash(visit, hash ? hash : g_strdup(""), TOKEN_API, error);
}

static bool refuse_stranger(const Visit *visit, const char *why, GError **error)
{
    bool may_try = guard_check_rate(visit, error);
    guard_count_failure(visit);
    return may_try && fail(error, ERROR_UNAUTHORIZED, "%s", why);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static char *signature_by(const Inquiry *inquiry, const char *token)
{
    const json_t *query = inquiry->query;
    const char *expiry = json_get_string(query, "signature_expiration");
    g_autofree char *path = json_to_bytes(json_object_get(query, "path"));
    g_autofree char *text = g_strjoin(
        ":", or_empty(path), g_str_equal(inquiry->route->method, "GET") ? "read" : "write",
        or_empty(json_get_string(query, "username")), token, expiry, NULL);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    return g_strdup_printf("v1_%.*s", (int)strcspn(encoded, "="), encoded);
}

/* A signed URL names no sandbox, so each token that was given out is tried. That is work, and so an
 * address that has been wrong too often is not even heard. */
static bool check_signature(Inquiry *inquiry, const char *secret, GError **error)
{
    Visit *visit = inquiry->visit;
    const char *expiry = json_get_string(inquiry->query, "signature_expiration");
    if (expiry && g_ascii_strtoll(expiry, NULL, 10) < g_get_real_time() / G_USEC_PER_SEC)
        return fail(error, ERROR_UNAUTHORIZED, "the signature has expired");
    g_autoptr(json_t) holders = guard_check_rate(visit, error)
                                    ? store_keyholders(visit->peer->front->engine->store, error)
                                    : NULL;
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const char *workspace_id = json_get_string(json_array_get(holders, i), "workspace_id");
        const char *token_id = json_get_string(json_array_get(holders, i), "token_id");
        g_autofree char *token = token_for(secret, workspace_id, token_id);
        g_autofree char *signature = signature_by(inquiry, token);
        if (is_same_secret(signature, json_get_string(inquiry->query, "signature")))
            return accept_holder(visit, workspace_id, token_id, error);
    }
    return holders &&
           refuse_stranger(visit, "the signature is wrong, or its sandbox or token is gone", error);
}

static bool is_signed(const Inquiry *inquiry)
{
    return g_str_equal(inquiry->route->path, "/files") &&
           json_get_string(inquiry->query, "signature");
}

bool e2b_check_token(Inquiry *inquiry, GError **error)
{
    Visit *visit = inquiry->visit;
    const char *given = visit_header(visit, "x-access-token");
    const char *named = visit_header(visit, "e2b-sandbox-id");
    if (!given && !is_signed(inquiry))
        return fail(error, ERROR_UNAUTHORIZED,
                    "this needs the sandbox's access token, as X-Access-Token");
    /* A stranger must not put a new master key where a lost one is to be restored. */
    g_autofree char *secret = vault_derive(visit->peer->front->engine->state, PURPOSE, false, NULL);
    if (!secret)
        return refuse_stranger(visit, "no access token is valid. Connect to the sandbox", error);
    if (!given)
        return check_signature(inquiry, secret, error);
    g_auto(GStrv) parts = g_strsplit(given, ".", 3);
    g_autofree char *right =
        g_strv_length(parts) == 3 ? token_for(secret, named ? named : parts[0], parts[1]) : NULL;
    return right && is_same_secret(right, given)
               ? accept_holder(visit, parts[0], parts[1], error)
               : refuse_stranger(visit, "the access token is not this sandbox's", error);
}

static bool check_name(const char *name, GError **error)
{
    return !name || !*name || g_str_equal(name, SANDBOX_PLAIN_USER) ||
           fail_unsupported(
               error,
               "the user \"%.64s\". Everything in a sandbox runs as `" SANDBOX_PLAIN_USER
               "`, so install what needs root in an image",
               name);
}

bool e2b_check_user(const Inquiry *inquiry, GError **error)
{
    const char *encoded = headers_credentials(inquiry->visit->request->headers, "basic");
    gsize size = 0;
    g_autofree guchar *login = g_base64_decode(or_empty(encoded), &size);
    g_autofree char *name = g_strndup(size ? (const char *)login : "", size);
    name[strcspn(name, ":")] = '\0';
    return check_name(name, error) &&
           check_name(json_get_string(inquiry->query, "username"), error);
}
