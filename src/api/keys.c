#include "store/keys.h"
#include "api/handlers.h"
#include "base/json_pick.h"
#include "engine/keyring.h"
#include "store/teams.h"

#define ID_LEAST 4

static json_t *describe(const json_t *key)
{
    json_t *shown = json_pick(key, STRV("key_id", "kind", "address", "user", "created_at"));
    json_object_set_new(shown, "shared", json_boolean(!json_get_string(key, "person_id")));
    return shown;
}

static json_t *report(const Call *call, const char *action, const json_t *key)
{
    json_t *shown = describe(key);
    call_audit(call, action, json_pick(shown, STRV("key_id", "kind", "address", "shared")));
    return shown;
}

/* The operator has no keys of their own in a team that they only name. */
static bool means_teams(const Call *call)
{
    return json_get_flag(call->params, "shared") || json_get_string(call->params, "team");
}

static bool check_may_share(const Call *call, GError **error)
{
    return call->caller->role >= ROLE_ADMIN ||
           fail(error, ERROR_FORBIDDEN, "the team's keys need the role admin, and yours is %s",
                role_name(call->caller->role));
}

static json_t *visible_keys(const Call *call, GError **error)
{
    return store_keys(call->engine->store, call->caller->team_id, call->caller->person_id, NULL,
                      error);
}

json_t *handle_key_list(const Call *call, GError **error)
{
    json_t *keys = visible_keys(call, error);
    for (size_t i = 0; i < json_array_size(keys); i++)
        json_array_set_new(keys, i, describe(json_array_get(keys, i)));
    return keys;
}

json_t *handle_key_set(const Call *call, GError **error)
{
    KeyRequest request = {json_get_string(call->params, "kind"),
                          json_get_string(call->params, "url"),
                          json_get_string(call->params, "secret"), means_teams(call)};
    g_autoptr(json_t) key = !request.is_teams || check_may_share(call, error)
                                ? keyring_set(call->engine, call->caller, &request, error)
                                : NULL;
    if (!key)
        return NULL;
    g_autofree char *user =
        request.is_teams ? NULL : store_person_name(call->engine->store, call->caller->person_id);
    json_object_set_new(key, "user", json_text(user));
    return report(call, "key.set", key);
}

/* By its id or the start of that, by its kind, or by its repository. */
static bool is_named(const Call *call, const json_t *key)
{
    const char *text = json_get_string(call->params, "key");
    if (strlen(text) >= ID_LEAST && g_str_has_prefix(json_get_string(key, "key_id"), text))
        return true;
    g_autoptr(Url) url = url_parse(text, NULL, NULL);
    g_autofree char *address = url ? keyring_git_address(url) : NULL;
    return means_teams(call) == !json_get_string(key, "person_id") &&
           (json_has_string(key, "kind", text) || json_has_string(key, "address", address));
}

json_t *handle_key_remove(const Call *call, GError **error)
{
    g_autoptr(json_t) keys = visible_keys(call, error);
    for (size_t i = json_array_size(keys); i-- > 0;)
        if (!is_named(call, json_array_get(keys, i)))
            json_array_remove(keys, i);
    if (keys && json_array_size(keys) != 1)
        fail(error, ERROR_NOT_FOUND, "\"key\" fits %s. `paddock key ls` lists them",
             json_array_size(keys) ? "several keys"
             : means_teams(call)   ? "none of the team's keys"
                                   : "none of your own keys");
    const json_t *key = json_array_size(keys) == 1 ? json_array_get(keys, 0) : NULL;
    return key && (json_get_string(key, "person_id") || check_may_share(call, error)) &&
                   keyring_remove(call->engine, key, error)
               ? report(call, "key.removed", key)
               : NULL;
}
