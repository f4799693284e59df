/* The hosts that all of a team's sandboxes may reach. */
#include "store/hosts.h"
#include "api/handlers.h"
#include "engine/network.h"
#include "engine/reserved.h"

json_t *handle_host_list(const Call *call, GError **error)
{
    json_t *hosts = store_hosts(call->engine->store, call->caller->team_id, error);
    g_autoptr(json_t) usual = network_describe(NULL, call->caller->settings);
    return hosts ? json_pack("{so sO sO}", "hosts", hosts, "presets",
                             json_object_get(usual, "presets"), "settings",
                             json_object_get(usual, "allow"))
                 : NULL;
}

static char *normal_host(const Call *call, GError **error)
{
    HostRule rule;
    if (host_rule_parse(json_get_string(call->params, "host"), &rule, error))
        return host_rule_text(&rule);
    fail_prefix(error, "\"host\"");
    return NULL;
}

static json_t *report(const Call *call, const char *action, const char *host)
{
    json_t *result = json_pack("{ss}", "host", host);
    call_audit(call, action, json_copy(result));
    return result;
}

json_t *handle_host_add(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    g_autofree char *host = normal_host(call, error);
    g_autoptr(json_t) hosts = json_pack("[s]", host);
    return host && reserved_check_hosts(caller, hosts, error) &&
                   store_add_host(call->engine->store, caller->team_id, caller->person_id, host,
                                  error)
               ? report(call, "host.added", host)
               : NULL;
}

json_t *handle_host_remove(const Call *call, GError **error)
{
    g_autofree char *host = normal_host(call, error);
    return host && store_remove_host(call->engine->store, call->caller->team_id, host, error)
               ? report(call, "host.removed", host)
               : NULL;
}
