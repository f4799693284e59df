#include "engine/keyring.h"

#include "account/vault.h"
#include "base/ids.h"
#include "base/variables.h"
#include "gateway/upstream.h"
#include "repo/remote.h"
#include "store/keys.h"
#include "wire/call_protocol.h"

/* Whoever can write the database can then neither take a key for their own, nor send it elsewhere.
 */
static char *binding_of(const json_t *key)
{
    g_autoptr(json_t) binding = json_array();
    for (const char *const *name = STRV("key_id", "team_id", "person_id", "kind", "address"); *name;
         name++)
        json_array_append(binding, json_object_get(key, *name));
    return json_to_line(binding);
}

static char *open_key(const Engine *engine, const json_t *key, GError **error)
{
    g_autofree char *binding = binding_of(key);
    g_autoptr(GError) cause = NULL;
    char *secret = vault_open(engine->state, json_get_string(key, "sealed"), binding, &cause);
    if (!secret)
        fail(error, ERROR_CONFLICT,
             "the stored %s key cannot be read: %s. Set it again, or run `paddock key rm %.8s`",
             json_get_string(key, "kind"), cause->message, json_get_string(key, "key_id"));
    return secret;
}

char *keyring_git_address(const Url *url)
{
    return g_strdup_printf("%s://%s/%s", url->scheme, url->host, url->path);
}

static char *git_address(const KeyRequest *request, GError **error)
{
    g_autoptr(Url) url = request->address ? url_parse(request->address, NULL, NULL) : NULL;
    if (request->is_teams)
        fail(error, ERROR_INVALID, "a git token is one person's, and cannot be the team's");
    else if (!url || !url_is_web(url) || !*url->path || url->token)
        fail(error, ERROR_INVALID,
             "\"url\" must be the one repository that the token is for, as in "
             "https://HOST/OWNER/NAME, with no password");
    else
        return keyring_git_address(url);
    return NULL;
}

/* The engine dials a model's address unchecked, so only the operator can name a new one. */
static char *model_address(Vendor vendor, const Caller *caller, const char *given, GError **error)
{
    g_autofree char *usual = upstream_address(vendor, caller_variables(caller), caller->settings);
    g_autofree char *address = given ? upstream_plain_address(given) : g_strdup(usual);
    if (!address || (given && strchr(given, '@')))
        fail(error, ERROR_INVALID,
             "\"url\" must look like https://HOST or http://HOST:PORT/PATH, with no password");
    else if (caller->role != ROLE_OPERATOR && g_strcmp0(address, usual) != 0 &&
             !g_str_equal(address, vendors[vendor].own_url))
        fail(error, ERROR_FORBIDDEN,
             "only the server's operator can name another address for a model than the server's "
             "and %s",
             vendors[vendor].own_url);
    else
        return g_steal_pointer(&address);
    return NULL;
}

static char *address_for(const Caller *caller, const KeyRequest *request, GError **error)
{
    if (g_str_equal(request->kind, KEY_KIND_GIT))
        return git_address(request, error);
    for (Vendor vendor = 0; vendor < VENDORS; vendor++)
        if (g_str_equal(request->kind, vendors[vendor].name))
            return model_address(vendor, caller, request->address, error);
    /* It is not repeated, for it may be the secret in the wrong place. */
    fail(error, ERROR_INVALID, "\"kind\" must be anthropic, openai or " KEY_KIND_GIT);
    return NULL;
}

static bool check_secret(const char *secret, GError **error)
{
    const char *end = secret;
    while (g_ascii_isgraph(*end))
        end++;
    return (*secret && !*end && end - secret <= KEY_SIZE_MAX) ||
           fail(error, ERROR_INVALID,
                "\"secret\" must be one word of plain ASCII, of at most %d characters",
                KEY_SIZE_MAX);
}

static bool check_room(Engine *engine, const json_t *key, GError **error)
{
    g_autoptr(json_t) others =
        store_keys(engine->store, json_get_string(key, "team_id"),
                   json_get_string(key, "person_id"), json_get_string(key, "kind"), error);
    for (size_t i = 0; i < json_array_size(others); i++)
        if (json_has_string(json_array_get(others, i), "address", json_get_string(key, "address")))
            return true;
    return others && (json_array_size(others) < KEYS_EACH_MAX ||
                      fail(error, ERROR_CONFLICT, "you have %d git tokens already. Remove some",
                           KEYS_EACH_MAX));
}

json_t *keyring_set(Engine *engine, const Caller *caller, const KeyRequest *request, GError **error)
{
    g_autofree char *secret = g_strstrip(g_strdup(request->secret));
    g_autofree char *address = address_for(caller, request, error);
    if (!address || !check_secret(secret, error))
        return NULL;
    g_autofree char *id = id_new(), *now = timestamp_now();
    g_autoptr(json_t) key =
        json_pack("{ss ss ss? ss so ss}", "key_id", id, "team_id", caller->team_id, "person_id",
                  request->is_teams ? NULL : caller->person_id, "kind", request->kind, "address",
                  json_text(address), "created_at", now);
    g_autofree char *binding = binding_of(key);
    g_autofree char *sealed =
        check_room(engine, key, error) ? vault_seal(engine->state, secret, binding, error) : NULL;
    return !json_object_set_new(key, "sealed", json_string(sealed)) &&
                   store_set_key(engine->store, key, error)
               ? g_steal_pointer(&key)
               : NULL;
}

/* `owner_id` is a person's or a team's. A key that replaces another shares its counter, so work
 * that still has the old one loses that too. */
static int *removals_of(Engine *engine, const char *owner_id, const char *kind)
{
    g_autofree char *name = g_strjoin(" ", owner_id, kind, NULL);
    LOCKED(&engine->lock);
    int *removals = g_hash_table_lookup(engine->key_removals, name);
    if (!removals)
        g_hash_table_insert(engine->key_removals, g_steal_pointer(&name),
                            removals = g_new0(int, 1));
    return removals;
}

bool keyring_remove(Engine *engine, const json_t *key, GError **error)
{
    const char *person_id = json_get_string(key, "person_id");
    if (!store_remove_key(engine->store, json_get_string(key, "key_id"), error))
        return false;
    int *removals = removals_of(engine, person_id ? person_id : json_get_string(key, "team_id"),
                                json_get_string(key, "kind"));
    g_atomic_int_inc(removals);
    return true;
}

bool keyring_remove_all(Engine *engine, const char *team_id, const char *person_id, GError **error)
{
    g_autoptr(json_t) keys = store_keys(engine->store, team_id, person_id, NULL, error);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        if (json_has_string(key, "person_id", person_id) && !keyring_remove(engine, key, error))
            return false;
    }
    return keys != NULL;
}

static bool equip_with(Engine *engine, Caller *caller, Vendor vendor, GError **error)
{
    const VendorFacts *facts = &vendors[vendor];
    /* Before the keys are read, so that no removal falls between. */
    Loan own = loan_begin(removals_of(engine, caller->person_id, facts->name)),
         teams = loan_begin(removals_of(engine, caller->team_id, facts->name));
    g_autoptr(json_t) keys =
        store_keys(engine->store, caller->team_id, caller->person_id, facts->name, error);
    if (!json_array_size(keys))
        return keys != NULL;
    g_autofree char *usual = upstream_address(vendor, caller_variables(caller), caller->settings);
    /* Someone who points this one call elsewhere does not mean their stored key to go there. */
    bool insists = caller->is_local && variable_get(caller_variables(caller), facts->url_variable);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        bool is_for_usual = json_has_string(key, "address", usual);
        if (insists && !is_for_usual)
            continue;
        g_autofree char *secret = open_key(engine, key, error);
        if (!secret)
            return false;
        variable_set(&caller->variables, facts->key_variable, secret);
        caller->loans[vendor] = json_get_string(key, "person_id") ? own : teams;
        if (!is_for_usual)
            variable_set(&caller->variables, facts->url_variable, json_get_string(key, "address"));
        break;
    }
    return true;
}

/* The server's own key must not follow an address that somebody brings. */
static bool bring_address(Caller *caller, Vendor vendor, const json_t *brought, GError **error)
{
    const VendorFacts *facts = &vendors[vendor];
    const char *given = json_get_string(brought, facts->url_variable);
    if (!caller->is_local && !json_object_get(brought, facts->key_variable))
        return fail(error, ERROR_INVALID, "a server takes %s only together with %s",
                    facts->url_variable, facts->key_variable);
    g_autofree char *address = model_address(vendor, caller, given, error);
    if (address)
        variable_set(&caller->variables, facts->url_variable, address);
    return address || fail_prefix(error, "%s", facts->url_variable);
}

static bool bring(Caller *caller, const char *name, const json_t *brought, GError **error)
{
    const char *secret = json_get_string(brought, name);
    bool is_providers = g_strv_contains(STRV("E2B_API_KEY", "DAYTONA_API_KEY"), name);
    bool is_known = is_providers || g_str_equal(name, TOKEN_VARIABLE);
    for (Vendor vendor = 0; secret && vendor < VENDORS; vendor++) {
        if (g_str_equal(name, vendors[vendor].url_variable))
            return bring_address(caller, vendor, brought, error);
        is_known |= g_str_equal(name, vendors[vendor].key_variable);
    }
    if (!is_known || !secret)
        return fail(error, ERROR_INVALID,
                    "\"" CALL_KEYS "\" takes strings, for models, providers and git alone");
    g_autofree char *stripped = g_strstrip(g_strdup(secret));
    if (!check_secret(stripped, error))
        return fail_prefix(error, "%s", name);
    variable_set(is_providers && caller->operators ? &caller->operators : &caller->variables, name,
                 stripped);
    return true;
}

bool keyring_equip(Engine *engine, Caller *caller, const json_t *brought, GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)brought, name, value) {
        if (!bring(caller, name, brought, error))
            return false;
    }
    for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
        const char *variable = vendors[vendor].key_variable;
        if (json_object_get(brought, variable) ||
            (caller->is_local && variable_get(caller_variables(caller), variable)))
            continue;
        if (!equip_with(engine, caller, vendor, error))
            return false;
    }
    return true;
}

bool keyring_git_token(Engine *engine, const Caller *caller, const Url *url, char **ret,
                       GError **error)
{
    g_autofree char *address = keyring_git_address(url);
    g_autoptr(json_t) keys =
        store_keys(engine->store, caller->team_id, caller->person_id, KEY_KIND_GIT, error);
    *ret = NULL;
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_has_string(json_array_get(keys, i), "address", address))
            return (*ret = open_key(engine, json_array_get(keys, i), error)) != NULL;
    return keys != NULL;
}
