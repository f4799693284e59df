#include "engine/escort.h"

#include "account/lending.h"
#include "engine/keyring.h"
#include "gateway/socks.h"

struct Escort {
    Warrant warrant; /* First, so that its callbacks can find the rest. */
    Engine *engine;
    const Caller *caller;
    char **variables;
    Socks *socks;
};

static bool find_token(const Warrant *warrant, const Url *url, char **ret, GError **error)
{
    const Escort *escort = (const Escort *)warrant;
    return keyring_git_token(escort->engine, escort->caller, url, ret, error);
}

static bool check_proxy(const Warrant *warrant, GError **error)
{
    return socks_check(((const Escort *)warrant)->socks, error);
}

static Socks *open_proxy(const Caller *caller, GError **error)
{
    g_auto(HostRules) rules = host_rules_new();
    g_auto(GStrv) internal = settings_list(caller->settings->internal_hosts);
    /* A mistake there opens nothing, and is reported when a sandbox starts. */
    HostRule rule;
    for (char **text = internal; *text; text++)
        if (host_rule_parse(*text, &rule, NULL))
            g_array_append_val(rules.internal, rule);
    g_autoptr(Route) route = route_new(caller_variables(caller));
    return socks_open(&rules, route, error);
}

Escort *escort_new(Engine *engine, const Caller *caller, bool is_by_team, GError **error)
{
    g_autoptr(Escort) escort = g_new(Escort, 1);
    *escort = (Escort){{find_token}, engine, caller};
    if (caller->role == ROLE_OPERATOR && !is_by_team) {
        escort->variables = g_strdupv(caller->variables);
        return g_steal_pointer(&escort);
    }
    escort->variables = variables_for_team(caller_variables(caller));
    escort->socks = open_proxy(caller, error);
    if (!escort->socks)
        return NULL;
    escort->warrant = (Warrant){find_token, socks_url(escort->socks), check_proxy};
    return g_steal_pointer(&escort);
}

void escort_free(Escort *escort)
{
    if (!escort)
        return;
    socks_close(escort->socks);
    g_strfreev(escort->variables);
    g_free(escort);
}

Remote *escort_to(const Escort *escort, Url *url, const char *folder, const char *token,
                  GError **error)
{
    Access access = {(const char *const *)escort->variables, folder, token, &escort->caller->wait,
                     &escort->warrant};
    return remote_new(url, &access, error);
}
