#include "account/tokens.h"
#include "api/handlers.h"
#include "engine/feed.h"
#include "engine/keyring.h"
#include "engine/preview.h"
#include "engine/shell.h"
#include "store/tokens.h"

#define MEMBERS_MAX 10000
#define LABEL_MAX 200
#define ID_LEAST 4

/* An email address will do. Names go into commits, logs and terminals, so they are plain. */
static const char *plain_name(const Call *call, const char *param, GError **error)
{
    const char *name = json_get_string(call->params, param);
    if (g_regex_match_simple("^\\w[\\w.@+-]{0,63}\\z", name, 0, 0))
        return name;
    fail(error, ERROR_INVALID, "\"%s\" must be up to 64 letters, digits and any of . @ + - _",
         param);
    return NULL;
}

json_t *handle_team_list(const Call *call, GError **error)
{
    return store_teams(call->engine->store, error);
}

json_t *handle_team_add(const Call *call, GError **error)
{
    const char *name = plain_name(call, "name", error);
    g_autofree char *id = name ? store_add_team(call->engine->store, name, error) : NULL;
    if (id)
        call_audit(call, "team.added", json_pack("{ss}", "team", name));
    return id ? json_pack("{ss ss si}", "team_id", id, "name", name, "people", 0) : NULL;
}

static json_t *describe_member(const Member *member)
{
    return json_pack("{ss ss ss ss ss sb}", "person_id", member->person_id, "user", member->name,
                     "role", role_name(member->role), "team_id", member->team_id, "team",
                     member->team_name, "joined", member->has_joined);
}

/* The one whom "user" names, or else the caller. */
static Member *named_member(const Call *call, GError **error)
{
    const char *user = json_get_string(call->params, "user");
    return store_find_member(call->engine->store, user ? call->caller->team_id : NULL,
                             user ? user : call->caller->person_id, error);
}

static bool is_caller(const Call *call, const Member *member)
{
    return g_str_equal(member->person_id, call->caller->person_id);
}

/* Owners manage each other. Since nobody manages themselves, a team cannot lose its last. */
static bool check_manages(const Call *call, const Member *member, GError **error)
{
    Role own = call->caller->role;
    if (is_caller(call, member))
        return fail(error, ERROR_FORBIDDEN, "you cannot change your own place in the team");
    return (own >= ROLE_ADMIN && member->role < own) ||
           (own == ROLE_OWNER && member->role == ROLE_OWNER) ||
           fail(error, ERROR_FORBIDDEN, "your role does not allow that for %s, whose role is %s",
                member->name, role_name(member->role));
}

static bool grantable_role(const Call *call, Role *ret, GError **error)
{
    const char *name = json_get_string(call->params, "role");
    return role_parse(name ? name : role_name(ROLE_MEMBER), ret, error) &&
           (*ret <= call->caller->role ||
            fail(error, ERROR_FORBIDDEN, "you cannot give a role above your own"));
}

/* Or it could hand on a life longer than its own. */
static bool check_own_token_lasts(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(json_t) tokens = store_tokens(call->engine->store, NULL, caller->person_id, error);
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        if (json_has_string(token, "token_id", caller->token_id) &&
            json_has_string(token, "kind", "api") && json_get_string(token, "expires_at"))
            return fail(error, ERROR_FORBIDDEN,
                        "a token that expires cannot make a token or a link");
    }
    return tokens != NULL;
}

/* Whoever has a person's token spends their keys and pushes in their name. So once they have
 * joined, only the operator can make one for them, who could read the database anyway. */
static bool check_may_stand_for(const Call *call, const Member *member, GError **error)
{
    if (!check_own_token_lasts(call, error))
        return false;
    if (is_caller(call, member) || call->caller->role == ROLE_OPERATOR)
        return true;
    return check_manages(call, member, error) &&
           (!member->has_joined ||
            fail(error, ERROR_FORBIDDEN,
                 "%s has joined, so only they and the server's operator can do that",
                 member->name));
}

static json_t *describe_with_link(const Call *call, const Member *member, GError **error)
{
    g_autoptr(json_t) link =
        token_create(call->engine->store, member, TOKEN_LINK, NULL,
                     member->has_joined ? LINK_SECONDS : INVITATION_SECONDS, error);
    if (!link)
        return NULL;
    g_autofree char *base = engine_url(call->engine, call->caller->settings);
    json_t *described = describe_member(member);
    json_object_set_new(described, "link",
                        json_sprintf("%s/signin/%s", base, json_get_string(link, "token")));
    json_object_set(described, "expires_at", json_object_get(link, "expires_at"));
    return described;
}

json_t *handle_whoami(const Call *call, GError **error)
{
    g_autoptr(Member) member = named_member(call, error);
    return member ? describe_member(member) : NULL;
}

json_t *handle_user_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) members = store_members(call->engine->store, call->caller->team_id, error);
    json_t *list = members ? json_array() : NULL;
    for (guint i = 0; members && i < members->len; i++)
        json_array_append_new(list, describe_member(members->pdata[i]));
    return list;
}

json_t *handle_user_add(const Call *call, GError **error)
{
    Store *store = call->engine->store;
    const char *name = plain_name(call, "user", error);
    Role role;
    g_autoptr(GPtrArray) members = name && grantable_role(call, &role, error)
                                       ? store_members(store, call->caller->team_id, error)
                                       : NULL;
    if (!members || (members->len >= MEMBERS_MAX &&
                     !fail(error, ERROR_CONFLICT, "a team can have %d people", MEMBERS_MAX)))
        return NULL;
    g_autoptr(Member) member = store_add_member(store, call->caller->team_id, name, role, error);
    if (!member)
        return NULL;
    call_audit(call, "user.added", json_pack("{ss ss}", "user", name, "role", role_name(role)));
    return describe_with_link(call, member, error);
}

json_t *handle_user_link(const Call *call, GError **error)
{
    g_autoptr(Member) member = named_member(call, error);
    json_t *link = member && check_may_stand_for(call, member, error)
                       ? describe_with_link(call, member, error)
                       : NULL;
    if (link)
        call_audit(call, "link.created", json_pack("{ss}", "user", member->name));
    return link;
}

/* An invitation is in the hands of whoever made it, who must not rise with it. */
static bool revoke_invitations(const Call *call, const Member *member, GError **error)
{
    Store *store = call->engine->store;
    g_autoptr(json_t) tokens = store_tokens(store, member->team_id, member->person_id, error);
    for (size_t i = 0; !member->has_joined && i < json_array_size(tokens); i++)
        if (!store_remove_token(store, json_get_string(json_array_get(tokens, i), "token_id"),
                                error))
            return false;
    return tokens != NULL;
}

json_t *handle_user_set_role(const Call *call, GError **error)
{
    g_autoptr(Member) member = named_member(call, error);
    Role former = member ? member->role : ROLE_VIEWER;
    if (!member || !check_manages(call, member, error) ||
        !grantable_role(call, &member->role, error) || !revoke_invitations(call, member, error) ||
        !store_set_role(call->engine->store, member->person_id, member->role, error))
        return NULL;
    flag_raise(call->engine->access_changed);
    if (member->role < former)
        shells_close(call->engine, NULL, member->person_id);
    if (member->role < ROLE_MEMBER) {
        previews_end(call->engine, NULL, member->person_id, "person");
        feeds_close(call->engine, NULL, member->person_id, NULL);
    }
    call_audit(call, "user.role_set",
               json_pack("{ss ss}", "user", member->name, "role", role_name(member->role)));
    return member->has_joined ? describe_member(member) : describe_with_link(call, member, error);
}

json_t *handle_user_remove(const Call *call, GError **error)
{
    g_autoptr(Member) member = named_member(call, error);
    if (!member || !check_manages(call, member, error) ||
        !keyring_remove_all(call->engine, member->team_id, member->person_id, error) ||
        !store_remove_member(call->engine->store, member->person_id, error))
        return NULL;
    flag_raise(call->engine->access_changed);
    shells_close(call->engine, NULL, member->person_id);
    feeds_close(call->engine, NULL, member->person_id, NULL);
    previews_end(call->engine, NULL, member->person_id, "person");
    call_audit(call, "user.removed", json_pack("{ss}", "user", member->name));
    return describe_member(member);
}

json_t *handle_token_create(const Call *call, GError **error)
{
    const char *label = json_get_string(call->params, "label");
    double seconds = json_number_value(json_object_get(call->params, "expires"));
    if (label && g_utf8_strlen(label, -1) > LABEL_MAX) {
        fail(error, ERROR_INVALID, "\"label\" can have %d characters", LABEL_MAX);
        return NULL;
    }
    g_autoptr(Member) member = named_member(call, error);
    json_t *token = member && check_may_stand_for(call, member, error)
                        ? token_create(call->engine->store, member, TOKEN_API, label,
                                       seconds > 0 ? MAX((gint64)seconds, 1) : 0, error)
                        : NULL;
    if (token)
        call_audit(call, "token.created",
                   json_pack("{ss sO}", "user", member->name, "token_id",
                             json_object_get(token, "token_id")));
    return token;
}

json_t *handle_token_list(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    return store_tokens(call->engine->store, caller->team_id,
                        caller->role >= ROLE_ADMIN ? NULL : caller->person_id, error);
}

/* Among those that the caller can list: by the token itself, its id or the start of that. */
static json_t *named_token(const Call *call, GError **error)
{
    const char *text = json_get_string(call->params, "token");
    g_autofree char *hash = token_hash(text);
    g_autoptr(json_t) itself = store_token_by_hash(call->engine->store, hash, NULL);
    if (itself)
        text = json_get_string(itself, "token_id");
    else if (g_str_equal(text, "current") && call->caller->token_id)
        text = call->caller->token_id;
    g_autoptr(json_t) tokens = handle_token_list(call, error);
    for (size_t i = json_array_size(tokens); i-- > 0;)
        if (strlen(text) < ID_LEAST ||
            !g_str_has_prefix(json_get_string(json_array_get(tokens, i), "token_id"), text))
            json_array_remove(tokens, i);
    if (tokens && json_array_size(tokens) != 1)
        fail(error, ERROR_NOT_FOUND, "\"token\" fits %s. `paddock token ls` lists them",
             json_array_size(tokens) ? "several tokens" : "no token");
    return json_array_size(tokens) == 1 ? json_incref(json_array_get(tokens, 0)) : NULL;
}

json_t *handle_token_revoke(const Call *call, GError **error)
{
    Store *store = call->engine->store;
    g_autoptr(json_t) token = named_token(call, error);
    g_autoptr(Member) member =
        token ? store_find_member(store, NULL, json_get_string(token, "person_id"), error) : NULL;
    if (!member || (!is_caller(call, member) && !check_manages(call, member, error)) ||
        !store_remove_token(store, json_get_string(token, "token_id"), error))
        return NULL;
    flag_raise(call->engine->access_changed);
    shells_close_for_token(call->engine, json_get_string(token, "token_id"));
    feeds_close(call->engine, NULL, NULL, json_get_string(token, "token_id"));
    call_audit(
        call, "token.revoked",
        json_pack("{ss sO}", "user", member->name, "token_id", json_object_get(token, "token_id")));
    return g_steal_pointer(&token);
}
