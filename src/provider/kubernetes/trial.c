#include "provider/kubernetes/trial.h"

#include "base/threads.h"
#include "provider/kubernetes/memo.h"
#include "provider/kubernetes/pod.h"
#include "provider/kubernetes/pod_spec.h"
#include "provider/remote/station.h"

/* For a network plugin to act on a label. */
#define SETTLE_MS 15000
/* One lost packet must not pass for a policy. */
#define MISSES_NEEDED 2
#define FAILURE_KEPT_MS 10000
#define WITNESS_PATIENCE_SECONDS 300
#define CLEAN_UP_MS 10000

static const Limits witness_limits = {.cpus = 0.25, .memory = 64 << 20, .disk = 256 << 20};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *passed_scopes;

typedef struct {
    Cluster *cluster;
    const Record *subject;
    Record *witness;
    const char *address; /* The witness's. */
} Trial;

/* Other nodes, or another runtime, may have another network. */
static char *scope_of(const Cluster *cluster)
{
    g_autoptr(json_t) scope = json_pack("[ooO]", json_text(cluster->account.place),
                                        json_text(cluster->runtime_class), cluster->node_selector);
    return json_digest(scope);
}

bool trial_is_passed(const Cluster *cluster)
{
    g_autofree char *scope = scope_of(cluster);
    LOCKED(&lock);
    return json_list_has(passed_scopes, scope);
}

static void note_pass(const Cluster *cluster)
{
    g_autofree char *scope = scope_of(cluster);
    LOCKED(&lock);
    passed_scopes = passed_scopes ? passed_scopes : json_array();
    json_array_append_new(passed_scopes, json_string(scope));
}

/* It has the subject's name for a label, so whatever removes that finds it too. */
static json_t *start_witness(const Trial *trial, const Order *like, const Wait *wait,
                             GError **error)
{
    g_autofree char *entry = station_entry(STATION_PORT, WITNESS_PATIENCE_SECONDS);
    Order order = *like;
    order.entry = entry;
    order.limits = witness_limits;
    const char *name = trial->witness->id;
    g_autoptr(json_t) labels = pod_labels(trial->cluster, trial->subject->name, NETWORK_TRIAL);
    g_autoptr(json_t) spec = pod_spec(trial->cluster, name, labels, &order);
    if (!pod_create(trial->cluster, spec, wait, error))
        return NULL;
    g_autoptr(json_t) pod = pod_await(trial->cluster, name, like->progress, wait, error);
    return pod && station_install(&trial->cluster->account, trial->witness,
                                  WITNESS_PATIENCE_SECONDS, wait, error)
               ? g_steal_pointer(&pod)
               : NULL;
}

/* Fails with `complaint` unless the outcome is `wanted` in good time, that many times in a row. */
static bool expect(const Trial *trial, const Record *from, bool wanted, guint times,
                   const char *complaint, const Wait *wait, GError **error)
{
    gint64 end = now_ms() + SETTLE_MS;
    for (guint round = 0, streak = 0; streak < times;) {
        bool has_reached;
        if (!station_probe(&trial->cluster->account, from, trial->address, STATION_PORT,
                           &has_reached, wait, error))
            return false;
        streak = has_reached == wanted ? streak + 1 : 0;
        if (!streak && now_ms() > end)
            return fail(error, ERROR_FORBIDDEN, "%s", complaint);
        if (!streak && !rest_pause(&round, wait, "the trial of the network", error))
            return false;
    }
    return true;
}

static bool close_pod(const Cluster *cluster, const Record *record, const Wait *wait,
                      GError **error)
{
    return pod_label(cluster, record->id, LABEL_NETWORK, NETWORK_CLOSED, wait, error);
}

static bool compare(const Trial *trial, const Wait *wait, GError **error)
{
    return expect(
               trial, trial->subject, true, 1,
               "the cluster's NetworkPolicy cannot be tried, for the two pods of the trial do not "
               "reach each other even where the policy paddock-trial lets them",
               wait, error) &&
           close_pod(trial->cluster, trial->subject, wait, error) &&
           expect(
               trial, trial->subject, false, MISSES_NEEDED,
               "the cluster does not enforce NetworkPolicy, for a pod that is denied all traffic "
               "still reached another. It needs a network plugin that does, such as Calico or "
               "Cilium",
               wait, error) &&
           expect(trial, trial->witness, true, 1,
                  "the trial of the cluster's NetworkPolicy lost its witness", wait, error);
}

static bool hold(Cluster *cluster, const Record *subject, const Order *order, const Wait *wait,
                 GError **error)
{
    progress_tell(order->progress, "Trying whether the cluster enforces NetworkPolicy.");
    g_autoptr(Record) witness = record_new(subject->folder, subject->provider, subject->place);
    witness->id = g_strdup(witness->name);
    Trial trial = {cluster, subject, witness};
    g_autoptr(json_t) pod = start_witness(&trial, order, wait, error);
    trial.address = text_at(pod, "status.podIP");
    bool has_passed = pod ? compare(&trial, wait, error)
                          : fail_prefix(error, "the witness for the trial of NetworkPolicy");
    Wait brief = wait_for(CLEAN_UP_MS, -1);
    pod_delete(cluster, witness->id, &brief, NULL);
    return has_passed;
}

/* The pods that have queued behind a trial share its outcome. */
bool trial_close(Cluster *cluster, const Record *record, const Order *order, const Wait *wait,
                 GError **error)
{
    g_autoptr(Memo) memo =
        memo_take(cluster->account.place, "the trial of the network", wait, error);
    if (!memo)
        return false;
    if (trial_is_passed(cluster)) {
        g_clear_pointer(&memo, memo_release);
        return close_pod(cluster, record, wait, error);
    }
    if (now_ms() < json_get_integer(memo->notes, "until"))
        return fail(error, ERROR_FORBIDDEN, "%s", json_get_string(memo->notes, "failure"));
    g_autoptr(GError) cause = NULL;
    if (hold(cluster, record, order, wait, &cause)) {
        note_pass(cluster);
        return true;
    }
    if (error_is(cause, ERROR_FORBIDDEN)) {
        json_object_set_new(memo->notes, "failure", json_text(cause->message));
        json_object_set_new(memo->notes, "until", json_integer(now_ms() + FAILURE_KEPT_MS));
    }
    return fail_with(error, &cause);
}
