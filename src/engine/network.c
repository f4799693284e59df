#include "engine/network.h"

#include "account/lending.h"
#include "engine/access.h"
#include "engine/images.h"
#include "engine/mirrors.h"
#include "engine/refusals.h"
#include "gateway/outward.h"
#include "http/trust.h"
#include "policy/presets.h"
#include "store/hosts.h"

#define CERTIFICATES_INSIDE SANDBOX_OWN "/certificates.pem"
#define APT_SETTINGS_INSIDE SANDBOX_OWN "/apt.conf"

/* What the egress calls back with. It may outlive the sandbox. */
typedef struct {
    Journal *journal;
    Asker asker;
    HostProbe probe;
    char **presets;
    Store *store;
    char *team_id;     /* NULL if the team's hosts do not count. */
    bool is_operators; /* Then only those count that the operator added. */
} Keeper;

static void keeper_free(Keeper *keeper)
{
    journal_unref(keeper->journal);
    g_free(keeper->asker.workspace_name);
    host_probe_clear(&keeper->probe);
    g_strfreev(keeper->presets);
    g_free(keeper->team_id);
    g_free(keeper);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keeper, keeper_free)

static void report(void *data, const Incident *incident)
{
    const Keeper *keeper = data;
    refusal_note(keeper->journal, &keeper->asker, incident);
}

/* `answers` are a probe's. NULL `presets` are all. With a list of `vouched` origins, any other must
 * be public. */
static void add_origins(GArray *rules, const json_t *answers, const char *const *presets,
                        Zone reach, const json_t *vouched)
{
    const char *preset;
    const json_t *origins;
    json_object_foreach ((json_t *)answers, preset, origins) {
        for (size_t i = 0;
             (!presets || g_strv_contains(presets, preset)) && i < json_array_size(origins); i++) {
            const char *origin = json_string_value(json_array_get(origins, i));
            HostRule rule;
            if (!origin || !mirror_rule_parse(origin, reach, &rule))
                continue;
            rule.is_public_only = vouched && !json_list_has(vouched, origin);
            g_array_append_val(rules, rule);
        }
    }
}

/* Asking npm takes as long as forty sandboxes, so it waits until a host is wanted. */
static bool discover(void *data, Egress *egress, const Wait *wait)
{
    const Keeper *keeper = data;
    g_autoptr(json_t) answers =
        host_probe_ask(&keeper->probe, (const char *const *)keeper->presets, wait);
    g_auto(HostRules) found = host_rules_new();
    add_origins(found.allowed, answers, NULL, ZONE_LOOPBACK, NULL);
    for (guint i = 0; i < found.allowed->len; i++)
        egress_allow(egress, &g_array_index(found.allowed, HostRule, i));
    for (char **preset = keeper->presets; *preset; preset++)
        if (json_is_null(json_object_get(answers, *preset)))
            return false;
    return true;
}

/* Read for each decision, so that a change holds at once in every sandbox. */
static void lend_teams(void *data, GArray *allowed)
{
    const Keeper *keeper = data;
    g_autoptr(json_t) hosts =
        keeper->team_id ? store_hosts(keeper->store, keeper->team_id, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        bool is_vouched = json_get_flag(host, "by_operator");
        HostRule rule;
        if ((keeper->is_operators && !is_vouched) ||
            !host_rule_parse(json_get_string(host, "host"), &rule, NULL))
            continue;
        rule.is_public_only = !is_vouched;
        g_array_append_val(allowed, rule);
    }
}

typedef bool RuleParser(const char *text, HostRule *ret, GError **error);

/* Takes `texts`, which may be NULL. */
static bool add_rules(GArray *rules, char **texts, RuleParser *parse, GError **error)
{
    g_auto(GStrv) owned = texts;
    for (HostRule rule; texts && *texts; texts++) {
        if (!parse(*texts, &rule, error))
            return false;
        g_array_append_val(rules, rule);
    }
    return true;
}

/* A mistake there is not the command's, and so is no wrong usage. */
static bool fail_in_settings(const Engine *engine, GError **error)
{
    if (error && *error)
        (*error)->code = ERROR_FAILED;
    return fail_prefix(error, "%s: [network]", engine->settings_file);
}

static char **presets_for(const json_t *choices, const Settings *settings, GError **error)
{
    return presets_choose(json_get_flag(choices, "no_network") ? "none" : settings->presets, error);
}

/* What a team has allowed stays public, even if the operator marks it as internal later. */
static bool add_allowed(GArray *rules, const json_t *choices, GError **error)
{
    guint first = rules->len;
    if (!add_rules(rules, json_to_bytes_list(json_object_get(choices, "allow")), host_rule_parse,
                   error))
        return false;
    for (guint i = first; json_get_flag(choices, CHOICE_BY_TEAM) && i < rules->len; i++) {
        HostRule *rule = &g_array_index(rules, HostRule, i);
        g_autofree char *text = host_rule_text(rule);
        rule->is_public_only = !json_list_has(json_object_get(choices, CHOICE_VOUCHED), text);
    }
    return true;
}

static bool add_chosen(HostRules *rules, const NetworkSpec *spec, GError **error)
{
    const Settings *settings = spec->caller->settings;
    const char *usual = json_get_flag(spec->choices, "no_network") ? NULL : settings->allowed_hosts;
    if (!add_rules(rules->allowed, settings_list(usual), host_rule_parse, error) ||
        !add_rules(rules->internal, settings_list(settings->internal_hosts), host_rule_parse,
                   error))
        return fail_in_settings(spec->engine, error);
    return add_rules(rules->allowed, g_strdupv((char **)spec->login_hosts), login_rule_parse,
                     error) &&
           add_rules(rules->allowed, json_to_bytes_list(json_object_get(spec->choices, "service")),
                     service_rule_parse, error) &&
           add_allowed(rules->allowed, spec->choices, error);
}

static char **variables_of(const Network *network, const Caller *caller)
{
    char **variables = g_strdupv(caller->variables);
    variables_merge(&variables, (const char *const *)network->trusted);
    return variables;
}

/* The host's own store shows inside, unless an image has taken its place. */
static void add_certificates(const Network *network, const NetworkSpec *spec, Outfit *outfit)
{
    g_auto(GStrv) merged = variables_of(network, spec->caller);
    const char *const *variables = (const char *const *)merged;
    if (!spec->image && !trust_is_customized(variables))
        return;
    g_autoptr(GRefString) bundle = trust_gather(variables);
    outfit_add_file(outfit, CERTIFICATES_INSIDE, bundle);
    for (const char *const *name =
             STRV(CERTIFICATE_VARIABLES, "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY");
         *bundle && *name; name++)
        variable_set(&outfit->variables, *name, CERTIFICATES_INSIDE);
    if (!spec->image)
        return;
    /* apt checks that it has become its own user, and a builder only pretends that. */
    outfit_add_file(outfit, APT_SETTINGS_INSIDE,
                    "Acquire::https::CaInfo \"" CERTIFICATES_INSIDE
                    "\";\nAPT::Sandbox::User \"root\";\n");
    variable_set(&outfit->variables, "APT_CONFIG", APT_SETTINGS_INSIDE);
}

static GArray *list_ports(const HostRules *rules, const GPtrArray *registries)
{
    GArray *ports = hosts_open_ports(rules, "localhost");
    for (guint i = 0; i < registries->len; i++)
        g_array_append_val(ports, ((Registry *)registries->pdata[i])->port);
    return ports;
}

Network *network_new(const NetworkSpec *spec, Outfit *outfit, GError **error)
{
    const Caller *caller = spec->caller;
    const WorkspaceRow *row = spec->row;
    bool is_personal = access_may_be_personal(spec->engine, caller, row);
    g_auto(GStrv) lent = is_personal ? NULL : variables_for_team(caller_variables(caller));
    const char *const *variables = lent ? (const char *const *)lent : caller_variables(caller);
    g_autoptr(Keeper) keeper = g_new(Keeper, 1);
    *keeper = (Keeper){
        journal_ref(spec->journal),
        {g_strdup(row->name),
         json_get_flag(json_object_get(spec->choices, "policy"), "deny_network")},
        host_probe_new(spec->engine->state, variables, *row->folder ? row->folder : NULL),
        presets_for(spec->choices, caller->settings, error),
        spec->engine->store,
        .is_operators = caller->role == ROLE_OPERATOR && !access_is_by_team(row),
    };
    if (!json_get_flag(spec->choices, "no_network") && !keeper->asker.is_sealed)
        keeper->team_id = g_strdup(caller->team_id);
    const char *const *presets = (const char *const *)keeper->presets;
    g_auto(HostRules) rules = host_rules_new();
    if (!presets)
        fail_in_settings(spec->engine, error);
    if (!presets || !add_chosen(&rules, spec, error))
        return NULL;

    Network *network = g_new0(Network, 1);
    network->registries = g_ptr_array_new_with_free_func((GDestroyNotify)registry_unref);
    presets_add_hosts(presets, &rules);
    mirrors_add(&(Mirrors){variables, &keeper->probe, &caller->wait, &rules, outfit,
                           network->registries, &network->trusted, is_personal},
                presets);
    /* An image may name its company's mirror, but nothing on this machine. */
    bool takes_all = spec->is_builder && !json_get_flag(spec->choices, "no_network");
    add_origins(rules.allowed, json_object_get(spec->image, "mirrors"), takes_all ? NULL : presets,
                ZONE_PRIVATE, json_object_get(spec->image, IMAGE_VOUCHED));
    add_certificates(network, spec, outfit);

    network->ports = list_ports(&rules, network->registries);
    network->egress =
        egress_new(&rules, &(EgressHooks){report, discover, lend_teams, g_steal_pointer(&keeper),
                                          (GDestroyNotify)keeper_free});
    if (is_personal && network->registries->len && !access_make_personal(spec->engine, row, error))
        g_clear_pointer(&network, network_free);
    return network;
}

void network_free(Network *network)
{
    if (!network)
        return;
    egress_close(network->egress);
    egress_unref(network->egress);
    g_ptr_array_unref(network->registries);
    g_array_unref(network->ports);
    g_strfreev(network->trusted);
    g_free(network);
}

void network_open_ports(const Network *network, Sandbox *sandbox)
{
    for (guint i = 0; i < network->ports->len; i++)
        sandbox_listen(sandbox, g_array_index(network->ports, guint16, i));
}

void network_accept(Network *network, guint32 address, guint16 port, int fd, Workers *workers)
{
    for (guint i = 0; address == INADDR_LOOPBACK && i < network->registries->len; i++) {
        Registry *registry = network->registries->pdata[i];
        if (registry->port == port) {
            registry_accept(registry, network->egress, fd, workers);
            return;
        }
    }
    outward_accept(network->egress, address, port, fd, workers);
}

void network_follow(Network *network, const Caller *caller)
{
    g_auto(GStrv) variables = variables_of(network, caller);
    g_autoptr(Route) route = route_new((const char *const *)variables);
    egress_set_route(network->egress, route);
}

json_t *network_describe(const json_t *choices, const Settings *settings)
{
    bool is_cut_off = json_get_flag(choices, "no_network");
    g_auto(GStrv) presets = presets_for(choices, settings, NULL);
    g_auto(GStrv) usual = settings_list(is_cut_off ? NULL : settings->allowed_hosts);
    json_t *allowed = json_bytes_list((const char *const *)usual), *services = json_array(),
           *mirrors = json_array();
    if (!is_cut_off)
        json_array_extend(mirrors, json_object_get(choices, "image_mirrors"));
    json_array_extend(allowed, json_object_get(choices, "allow"));
    json_array_extend(services, json_object_get(choices, "service"));
    return json_pack("{so so so so sb}", "presets", json_bytes_list((const char *const *)presets),
                     "allow", allowed, "services", services, "image_mirrors", mirrors, "no_network",
                     is_cut_off);
}
