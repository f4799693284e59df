/* A pod for each sandbox. A pod cannot pause, so there is no pause() here. */
#include "provider/kubernetes/network_policy.h"
#include "provider/kubernetes/pod.h"
#include "provider/kubernetes/pod_spec.h"
#include "provider/kubernetes/trial.h"

static Account *open_account(const ProviderAccess *access, const Wait *wait, GError **error)
{
    return (Account *)cluster_open(access, error);
}

static void close_account(Account *account)
{
    cluster_free((Cluster *)account);
}

/* With `egress = unenforced` they are still worth having, where they can be had. */
static bool ensure_policies(const Cluster *cluster, const json_t *labels, const Wait *wait,
                            GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (network_policies_ensure(cluster, labels, wait, &cause) || !cluster->needs_policy)
        return true;
    if (!error_is(cause, ERROR_FORBIDDEN))
        return fail_with(error, &cause);
    return fail(error, ERROR_FORBIDDEN,
                "%s. To run there all the same, set `egress = unenforced` under [sandbox]",
                cause->message);
}

static bool launch(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    const Cluster *cluster = (Cluster *)account;
    bool is_on_trial = cluster->needs_policy && !trial_is_passed(cluster);
    g_autoptr(json_t) labels =
        pod_labels(cluster, record->name, is_on_trial ? NETWORK_TRIAL : NETWORK_CLOSED);
    if (!ensure_policies(cluster, labels, wait, error))
        return false;
    json_object_set_new(record->facts, "is_born_closed",
                        json_boolean(cluster->needs_policy && !is_on_trial));
    g_autoptr(json_t) spec = pod_spec(cluster, record->name, labels, order);
    if (!pod_create(cluster, spec, wait, error) || !record_set_id(record, record->name, error))
        return false;
    g_autoptr(json_t) pod = pod_await(cluster, record->id, order->progress, wait, error);
    return pod;
}

static bool find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                 GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) pod = pod_get((Cluster *)account, record->name, wait, &cause);
    if (!pod && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    g_autofree char *ending = pod ? pod_ending(pod) : NULL;
    *ret = pod && !ending ? PRESENCE_RUNNING : PRESENCE_GONE;
    return true;
}

static bool remove_pod(Account *account, const char *id, const Wait *wait, GError **error)
{
    return pod_delete((Cluster *)account, id, wait, error);
}

/* One that has ended is listed too, since the cluster keeps it until somebody deletes it. */
static json_t *list(Account *account, const Wait *wait, GError **error)
{
    const Cluster *cluster = (Cluster *)account;
    g_autofree char *query = g_strconcat("labelSelector=" LABEL_OWNER "%3D", account->owner, NULL);
    g_autoptr(json_t) pods = cluster_list(cluster, cluster->pods, query, wait, error);
    json_t *names = pods ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *pod = json_array_get(pods, i);
        if (!*text_at(pod, "metadata.deletionTimestamp") &&
            json_has_string(member_at(pod, "metadata.labels"), LABEL_OWNER, account->owner))
            json_object_set(names, text_at(pod, "metadata.name"),
                            json_object_get(member_at(pod, "metadata.labels"), LABEL_NAME));
    }
    return names;
}

static Duct *run(Account *account, const Record *record, const char *script, const Wait *wait,
                 GError **error)
{
    return pod_run((Cluster *)account, record->name, script, wait, error);
}

static bool prove_closed(Account *account, Record *record, const Order *order, const Wait *wait,
                         GError **error)
{
    /* One that has had a workload is never opened again, as a trial's control would need. */
    if (record->isolation)
        return g_str_equal(record->isolation, ISOLATION_IN_PLACE) ||
               fail(error, ERROR_FORBIDDEN,
                    "its pod was made without a trial of the network. `paddock gc` saves its files "
                    "for a new one");
    return json_get_flag(record->facts, "is_born_closed") ||
           trial_close((Cluster *)account, record, order, wait, error);
}

const Driver kubernetes_driver = {
    .open = open_account,
    .close = close_account,
    .launch = launch,
    .find = find,
    .remove = remove_pod,
    .list = list,
    .run = run,
    .prove_closed = prove_closed,
    .is_disposable = true,
    .is_container = true,
    /* Memory and disk are left to the watchdogs, behind which the pod has limits a little higher.
     */
    .enforcement = {.cpus = "Kubernetes"},
};
