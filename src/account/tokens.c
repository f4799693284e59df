#include "account/tokens.h"

#include "base/ids.h"
#include "store/audit.h"
#include "store/tokens.h"

static const struct {
    const char *name, *prefix, *refusal;
} kinds[] = {
    [TOKEN_API] =
        {"api", "pdk_",
         "the token is wrong, has expired or was revoked. `paddock token create` makes one"},
    [TOKEN_SESSION] = {"session", "pdks_",
                       "the session has ended. `paddock user link` makes a link to sign in with"},
    [TOKEN_LINK] = {"link", "", "this link has been used or has expired. Ask for another"},
};

char *token_hash(const char *token)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
}

static bool make_room(Store *store, const Member *member, TokenKind kind, GError **error)
{
    g_autoptr(json_t) tokens = store_tokens(store, member->team_id, member->person_id, error);
    for (size_t i = json_array_size(tokens); i-- > 0;)
        if (!json_has_string(json_array_get(tokens, i), "kind", kinds[kind].name))
            json_array_remove(tokens, i);
    if (json_array_size(tokens) < TOKENS_MAX)
        return tokens != NULL;
    if (kind == TOKEN_API)
        return fail(error, ERROR_CONFLICT, "%s has %d tokens already. Revoke some", member->name,
                    TOKENS_MAX);
    store_remove_token(store, json_get_string(json_array_get(tokens, 0), "token_id"), NULL);
    return true;
}

/* Whoever made one may have kept it, and could then come in as somebody who has stored keys. */
static bool end_invitations(Store *store, const Member *member, GError **error)
{
    g_autoptr(json_t) links = store_tokens(store, member->team_id, member->person_id, error);
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *link = json_array_get(links, i);
        g_autoptr(GError) cause = NULL;
        if (json_has_string(link, "kind", kinds[TOKEN_LINK].name) &&
            !store_remove_token(store, json_get_string(link, "token_id"), &cause) &&
            !error_is(cause, ERROR_NOT_FOUND))
            return fail_with(error, &cause);
    }
    return links != NULL;
}

json_t *token_create(Store *store, const Member *member, TokenKind kind, const char *label,
                     gint64 seconds, GError **error)
{
    g_autofree char *token = secret_new(kinds[kind].prefix), *hash = token_hash(token);
    g_autofree char *id = id_new(), *expiry = seconds ? timestamp_after(seconds) : NULL;
    TokenRow row = {id, hash, kinds[kind].name, member->person_id, label, expiry};
    bool joins = !member->has_joined && kind != TOKEN_LINK;
    if ((joins && !end_invitations(store, member, error)) ||
        !make_room(store, member, kind, error) || !store_add_token(store, &row, error))
        return NULL;
    return json_pack("{ss ss ss ss?}", "token", token, "token_id", id, "user", member->name,
                     "expires_at", expiry);
}

Member *token_identify(Store *store, const char *hash, TokenKind kind, char **ret_id,
                       GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) row = store_token_by_hash(store, hash, &cause);
    Member *member = json_has_string(row, "kind", kinds[kind].name)
                         ? store_find_member(store, NULL, json_get_string(row, "person_id"), &cause)
                         : NULL;
    if (member && ret_id)
        *ret_id = g_strdup(json_get_string(row, "token_id"));
    if (cause && !error_is(cause, ERROR_NOT_FOUND))
        fail_with(error, &cause);
    else if (!member)
        fail(error, ERROR_UNAUTHORIZED, "%s", kinds[kind].refusal);
    return member;
}

json_t *token_redeem(Store *store, const char *link, TokenKind kind, const char *label,
                     GError **error)
{
    g_autofree char *hash = token_hash(link), *id = NULL;
    g_autoptr(Member) member = token_identify(store, hash, TOKEN_LINK, &id, error);
    if (!member || !make_room(store, member, kind, error))
        return NULL;
    /* Of two who come at once, only one removes it. */
    g_autoptr(GError) cause = NULL;
    if (!store_remove_token(store, id, &cause)) {
        if (error_is(cause, ERROR_NOT_FOUND))
            fail(error, ERROR_UNAUTHORIZED, "%s", kinds[TOKEN_LINK].refusal);
        else
            fail_with(error, &cause);
        return NULL;
    }
    json_t *token = token_create(store, member, kind, label,
                                 kind == TOKEN_SESSION ? SESSION_SECONDS : 0, error);
    if (token)
        audit_add(store, member->team_id, member->person_id, "user.signed_in",
                  json_pack("{sO ss}", "token_id", json_object_get(token, "token_id"), "kind",
                            kinds[kind].name));
    return token;
}
