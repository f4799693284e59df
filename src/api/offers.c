/* What a client asks before it makes a workspace. */
#include "api/handlers.h"
#include "api/harnessbox.h"
#include "base/ids.h"
#include "engine/images.h"
#include "engine/naming.h"
#include "engine/placement.h"
#include "gateway/upstream.h"
#include "policy/security.h"
#include "repo/local.h"
#include "wire/guest_protocol.h"
#include "wire/tree.h"

json_t *serve_harnesses(const Call *call, GError **error)
{
    g_autoptr(json_t) list = handle_harnesses(call, error);
    const char *image = image_usual_name(call->engine, call->caller);
    const char *usual = caller_harness(call->caller);
    json_t *sorted = json_array(), *harness;
    size_t i;
    json_array_foreach(list, i, harness)
    {
        const char *name = json_get_string(harness, "name");
        json_object_update_new(harness,
                               json_pack("{sb sb ss? ss}", "default", g_str_equal(name, usual),
                                         "supports_persistent", true, "default_template",
                                         g_str_equal(image, HOST_IMAGE) ? NULL : image,
                                         "workspace_root", SANDBOX_PROJECT));
        size_t at = json_array_size(sorted);
        while (at && strcmp(json_get_string(json_array_get(sorted, at - 1), "name"), name) > 0)
            at--;
        json_array_insert(sorted, at, harness);
    }
    return sorted;
}

json_t *handle_providers(const Call *call, GError **error)
{
    json_t *list = json_array();
    const Provider *provider;
    for (size_t i = 0; (provider = provider_at(i)); i++)
        if (placement_is_offered(call->caller, provider->name))
            json_array_append_new(
                list, json_pack("{ss sb}", "name", provider->name, "default",
                                g_str_equal(provider->name, call->caller->settings->provider)));
    return list;
}

/* The core family is on with any other, and so is no choice. */
json_t *handle_guards(const Call *call, GError **error)
{
    g_autoptr(Policy) policy = policy_parse(NULL, error);
    json_t *list = json_array(), *family = NULL;
    for (guint i = 0; i < policy->rules->len; i++) {
        const GuardRule *rule = &g_array_index(policy->rules, GuardRule, i);
        if (!rule->family || g_str_equal(rule->family, "core"))
            continue;
        if (!json_has_string(family, "name", rule->family)) {
            family = json_pack("{ss si si}", "name", rule->family, "bash_deny_count", 0,
                               "read_deny_count", 0);
            json_array_append_new(list, family);
        }
        json_t *count = json_object_get(
            family, g_str_equal(rule->kind, "file") ? "read_deny_count" : "bash_deny_count");
        json_integer_set(count, json_integer_value(count) + (*rule->item != '!'));
    }
    return list;
}

json_t *handle_suggest_name(const Call *call, GError **error)
{
    g_autofree char *name = naming_suggest(call->engine, call->caller->team_id, error);
    return name ? json_pack("{ss}", "name", name) : NULL;
}

/* Only whether the gateway would have a key for this caller. Nothing is looked for. */
json_t *handle_credentials(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    g_autofree char *now = timestamp_now();
    json_t *probes = json_array();
    for (Vendor vendor = 0; vendor < VENDORS; vendor++)
        json_array_append_new(
            probes, json_pack("{ss sb}", "name", vendors[vendor].key_variable, "available",
                              upstreams_available(1U << vendor, caller_variables(caller),
                                                  caller->settings, NULL) != 0));
    return json_pack("{so ss}", "probes", probes, "timestamp", now);
}

static Url *remote_of(const Git *checkout, char **ret_name, GError **error)
{
    g_autofree char *text = local_push_url(checkout, (const char *const[]){NULL}, ret_name, NULL);
    if (text)
        return url_parse(text, checkout->work_tree, error);
    fail(error, ERROR_INVALID, "the path %s is no git checkout with a remote", checkout->work_tree);
    return NULL;
}

json_t *handle_detect(const Call *call, GError **error)
{
    g_autofree char *given = call_bytes(call, "path"), *remote = NULL, *head = NULL;
    g_autofree char *folder = g_canonicalize_filename(given, "/");
    Git checkout = {.variables = caller_variables(call->caller),
                    .work_tree = folder,
                    .wait = &call->caller->wait};
    g_autoptr(Url) url = remote_of(&checkout, &remote, error);
    g_autofree char *prefix = g_strconcat("refs/remotes/", remote, "/", NULL);
    g_autofree char *ref = g_strconcat(prefix, "HEAD", NULL);
    if (!url || !git_ask(&checkout, STRV("symbolic-ref", "--quiet", ref), &head, error))
        return NULL;
    return json_pack(
        "{so so so}", "remote", json_text(url->text), "default_branch",
        json_text(head && g_str_has_prefix(head, prefix) ? head + strlen(prefix) : "main"), "name",
        json_text(path_leaf(folder)));
}
