#include "provider/kubernetes/network_policy.h"

#include "provider/kubernetes/pod_spec.h"
#include "provider/kubernetes/yaml_json.h"

#define SHIPPED "packaging/kubernetes/sandboxes.yaml"

/* The second lets the control of a trial succeed in a namespace that denies by default. Its witness
 * takes connections from closed pods too, or a cluster that filters only ingress would pass. */
static const char wanted_specs[] =
    "paddock-closed:\n"
    "  podSelector: {matchLabels: {paddock.network: closed}}\n"
    "  policyTypes: [Ingress, Egress]\n"
    "paddock-trial:\n"
    "  podSelector: {matchLabels: {paddock.network: trial}}\n"
    "  policyTypes: [Ingress, Egress]\n"
    "  ingress:\n"
    "  - from: [podSelector: {matchExpressions: [{key: paddock.network, operator: Exists}]}]\n"
    "  egress:\n"
    "  - to: [podSelector: {matchLabels: {paddock.network: trial}}]\n";

static bool term_matches(const json_t *term, const json_t *labels)
{
    const char *value = json_get_string(labels, text_at(term, "key"));
    bool is_listed = value && json_list_has(json_object_get(term, "values"), value);
    const struct {
        const char *operator;
        bool is_met;
    } outcomes[] = {
        {"In", is_listed}, {"NotIn", !is_listed}, {"Exists", value}, {"DoesNotExist", !value}};
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        if (json_has_string(term, "operator", outcomes[i].operator))
            return outcomes[i].is_met;
    return true;
}

bool selector_matches(const json_t *selector, const json_t *labels)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(selector, "matchLabels"), key, value)
        if (!json_equal(json_object_get(labels, key), value))
            return false;
    const json_t *terms = json_object_get(selector, "matchExpressions");
    for (size_t i = 0; i < json_array_size(terms); i++)
        if (!term_matches(json_array_get(terms, i), labels))
            return false;
    return true;
}

/* Policies add up: what one allows, no other can deny. */
static bool check(const json_t *policy, const json_t *wanted, const json_t *labels, GError **error)
{
    const char *name = text_at(policy, "metadata.name");
    const json_t *spec = json_object_get(policy, "spec"), *own = json_object_get(wanted, name);
    if (own && !json_equal(spec, own))
        return fail(error, ERROR_FORBIDDEN,
                    "the NetworkPolicy %s is not as Paddock needs it. Restore it from " SHIPPED,
                    name);
    if (selector_matches(json_object_get(spec, "podSelector"), labels) &&
        json_list_has(json_object_get(spec, "policyTypes"), "Egress") &&
        json_array_size(json_object_get(spec, "egress")))
        return fail(error, ERROR_FORBIDDEN,
                    "the NetworkPolicy %s lets Paddock's pods out. Have it leave out those with "
                    "the label " LABEL_NETWORK ", or use a namespace of their own",
                    name);
    return true;
}

static bool create(const Cluster *cluster, const char *name, json_t *spec, const Wait *wait,
                   GError **error)
{
    g_autoptr(json_t) policy =
        json_pack("{sssss{ss}sO}", "apiVersion", "networking.k8s.io/v1", "kind", "NetworkPolicy",
                  "metadata", "name", name, "spec", spec);
    g_auto(RestAnswer) answer = {0};
    g_autoptr(GError) cause = NULL;
    if (cluster_call(cluster, "POST", cluster->policies, policy, wait, &answer, &cause) ||
        json_has_string(answer.json, "reason", "AlreadyExists"))
        return true;
    if (answer.status != 403)
        return fail_with(error, &cause);
    return fail(error, ERROR_FORBIDDEN,
                "the namespace %s lacks the NetworkPolicy %s, and this account may not create it. "
                "Apply it from " SHIPPED,
                cluster->namespace, name);
}

bool network_policies_ensure(const Cluster *cluster, const json_t *labels, const Wait *wait,
                             GError **error)
{
    g_autoptr(json_t) policies = cluster_list(cluster, cluster->policies, "", wait, error);
    if (!policies)
        return false;
    g_autoptr(json_t) missing = yaml_to_json(wanted_specs, strlen(wanted_specs), NULL);
    g_autoptr(json_t) closed = json_deep_copy(labels);
    json_object_set_new(closed, LABEL_NETWORK, json_string(NETWORK_CLOSED));
    for (size_t i = 0; i < json_array_size(policies); i++) {
        if (!check(json_array_get(policies, i), missing, closed, error))
            return false;
        json_object_del(missing, text_at(json_array_get(policies, i), "metadata.name"));
    }
    const char *name;
    json_t *spec;
    json_object_foreach (missing, name, spec)
        if (!create(cluster, name, spec, wait, error))
            return false;
    return true;
}
