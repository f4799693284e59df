#include "provider/kubernetes/pod.h"

#include "base/string_sets.h"
#include "provider/kubernetes/pod_spec.h"

/* A pod whose image is at hand starts within this, so it is looked at often and nothing is told. */
#define QUICK_MS 5000
#define QUICK_ROUND 4
/* The kubelet tries a pull again after 10 seconds, and then after 20. */
#define PULL_PATIENCE_MS 45000
#define CONFLICTS_MAX 8

#define PULL_CURE "Check `image` and `pull_secret` under [kubernetes]"
#define HOPELESS_PULL                                                                              \
    "not ?found|denied|unauthorized|forbidden|authorization failed|manifest unknown|no match for"

/* What is known of a pod that does not run yet. */
typedef struct {
    const Cluster *cluster;
    const char *name;
    const Progress *progress;
    gint64 began_at, pull_failed_at;
    char *hindrance;
    const char *cure;
} Start;

static void start_clear(Start *start)
{
    g_free(start->hindrance);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Start, start_clear)

static char *path_of(const Cluster *cluster, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    return g_strconcat(cluster->pods, "/", escaped, NULL);
}

/* Its name is random, so one that exists already is from an earlier try of the same request. Any
 * other conflict is a race for the namespace's quota. */
bool pod_create(const Cluster *cluster, const json_t *spec, const Wait *wait, GError **error)
{
    Wait firm = {wait->deadline, -1};
    for (guint round = 0, tries = 1;; tries++) {
        g_auto(RestAnswer) answer = {0};
        g_autoptr(GError) cause = NULL;
        if (cluster_call(cluster, "POST", cluster->pods, spec, &firm, &answer, &cause) ||
            json_has_string(answer.json, "reason", "AlreadyExists"))
            return true;
        if (answer.status != 409 || tries == CONFLICTS_MAX)
            return fail_with(error, &cause);
        if (!rest_pause(&round, wait, "the namespace's quota", error))
            return false;
    }
}

json_t *pod_get(const Cluster *cluster, const char *name, const Wait *wait, GError **error)
{
    g_autofree char *path = path_of(cluster, name);
    g_auto(RestAnswer) answer = {0};
    if (!cluster_call(cluster, "GET", path, NULL, wait, &answer, error))
        return NULL;
    if (json_has_string(answer.json, "kind", "Pod"))
        return json_incref(answer.json);
    fail(error, ERROR_FAILED, "%s does not answer like Kubernetes. Check the kubeconfig's server",
         cluster->service->url);
    return NULL;
}

static const json_t *item_with(const json_t *list, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_has_string(json_array_get(list, i), key, value))
            return json_array_get(list, i);
    return NULL;
}

static const json_t *state_of(const json_t *pod, const char *state)
{
    const json_t *ours =
        item_with(member_at(pod, "status.containerStatuses"), "name", POD_CONTAINER);
    return json_object_get(json_object_get(ours, "state"), state);
}

/* On one line, and with no full stop. */
static char *words_of(const json_t *holder)
{
    const char *message = text_at(holder, "message");
    char *words = g_strdup(*message ? message : text_at(holder, "reason"));
    g_strstrip(g_strdelimit(words, "\r\n", ' '));
    if (g_str_has_suffix(words, "."))
        words[strlen(words) - 1] = '\0';
    return words;
}

char *pod_ending(const json_t *pod)
{
    const json_t *ended = state_of(pod, "terminated");
    if (g_strv_contains(STRV("Failed", "Succeeded"), text_at(pod, "status.phase")) &&
        (!ended || *text_at(pod, "status.reason")))
        return words_of(json_object_get(pod, "status"));
    if (*text_at(pod, "metadata.deletionTimestamp"))
        return g_strdup("it was deleted");
    return ended ? words_of(ended) : NULL;
}

/* Takes `hindrance`. */
static void note(Start *start, char *hindrance, const char *cure)
{
    if (g_strcmp0(hindrance, start->hindrance))
        progress_tell(start->progress, "Waiting for the pod: %s.", hindrance);
    g_free(start->hindrance);
    start->hindrance = hindrance;
    start->cure = cure;
}

static bool judge_pull(Start *start, const json_t *waiting, GError **error)
{
    const char *reason = text_at(waiting, "reason");
    g_autofree char *words = words_of(waiting);
    g_autofree char *hindrance = g_strconcat("its image cannot be pulled: ", words, NULL);
    bool is_first = !start->pull_failed_at;
    start->pull_failed_at = is_first ? now_ms() : start->pull_failed_at;
    if (g_strv_contains(STRV("InvalidImageName", "ErrImageNeverPull"), reason) ||
        g_regex_match_simple(HOPELESS_PULL, words, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        return fail(error, ERROR_FAILED, "the pod cannot start: %s. " PULL_CURE, hindrance);
    /* While it backs off, an older kubelet no longer says why. */
    if (is_first || !g_str_equal(reason, "ImagePullBackOff"))
        note(start, g_steal_pointer(&hindrance), PULL_CURE);
    return now_ms() - start->pull_failed_at < PULL_PATIENCE_MS ||
           fail(error, ERROR_FAILED, "the pod cannot start: %s. " PULL_CURE, start->hindrance);
}

/* A slow pull, or a node that cannot set the pod up, shows only in events. */
static void note_last_event(Start *start, const Wait *wait)
{
    g_autofree char *query = g_strconcat("fieldSelector=involvedObject.name%3D", start->name, NULL);
    g_autoptr(json_t) events =
        cluster_list(start->cluster, start->cluster->events, query, wait, NULL);
    for (size_t i = json_array_size(events); i--;) {
        const json_t *event = json_array_get(events, i);
        if (json_has_string(event, "type", "Warning") ||
            json_has_string(event, "reason", "Pulling")) {
            note(start, words_of(event), NULL);
            return;
        }
    }
}

/* Fails if there is no point in waiting on. An autoscaler may yet bring a node. */
static bool judge(Start *start, const json_t *pod, const Wait *wait, GError **error)
{
    const json_t *placed = item_with(member_at(pod, "status.conditions"), "type", "PodScheduled");
    const json_t *waiting = state_of(pod, "waiting");
    const char *reason = text_at(waiting, "reason");
    g_autofree char *ending = pod_ending(pod);
    g_autofree char *words = words_of(waiting ? waiting : placed);
    if (ending)
        return fail(error, ERROR_FAILED, "the pod ended as it started: %s%s", ending,
                    state_of(pod, "terminated") ? ". Its image needs /bin/sh" : "");
    if (strstr(reason, "Image") || g_str_equal(reason, "RegistryUnavailable"))
        return judge_pull(start, waiting, error);
    if (g_str_equal(reason, "CreateContainerConfigError"))
        return fail(error, ERROR_FAILED, "the pod cannot start: %s", words);
    if (json_has_string(placed, "status", "False"))
        note(start, g_strconcat("no node can take it: ", words, NULL),
             "Ask for less with --cpus, --memory or --disk, check `node_selector` under "
             "[kubernetes], or add a node");
    else if (now_ms() - start->began_at > QUICK_MS)
        note_last_event(start, wait);
    return true;
}

static json_t *poll_until_running(Start *start, const Wait *wait, GError **error)
{
    for (guint round = 0;;) {
        g_autoptr(json_t) pod = pod_get(start->cluster, start->name, wait, error);
        if (!pod)
            return NULL;
        g_autofree char *ending = pod_ending(pod);
        if (!ending && state_of(pod, "running"))
            return g_steal_pointer(&pod);
        round = now_ms() - start->began_at < QUICK_MS ? MIN(round, QUICK_ROUND) : round;
        if (!judge(start, pod, wait, error) || !rest_pause(&round, wait, "the pod", error))
            return NULL;
    }
}

json_t *pod_await(const Cluster *cluster, const char *name, const Progress *progress,
                  const Wait *wait, GError **error)
{
    g_auto(Start) start = {cluster, name, progress, now_ms()};
    g_autoptr(GError) cause = NULL;
    json_t *pod = poll_until_running(&start, wait, &cause);
    if (!pod && start.hindrance && !wait_timeout(wait))
        fail(error, ERROR_TIMED_OUT, "the pod did not start in time: %s. %s", start.hindrance,
             start.cure ? start.cure : "To wait longer, raise `start` under [sandbox]");
    else if (error_is(cause, ERROR_NOT_FOUND))
        fail(error, ERROR_FAILED, "the pod was deleted before it started");
    else if (!pod)
        fail_with(error, &cause);
    return pod;
}

bool pod_label(const Cluster *cluster, const char *name, const char *key, const char *value,
               const Wait *wait, GError **error)
{
    g_autofree char *path = path_of(cluster, name);
    g_autoptr(json_t) patch = json_pack("{s{s{ss}}}", "metadata", "labels", key, value);
    return cluster_call(cluster, "PATCH", path, patch, wait, NULL, error);
}

Duct *pod_run(const Cluster *cluster, const char *name, const char *script, const Wait *wait,
              GError **error)
{
    g_autofree char *own = path_of(cluster, name);
    g_autofree char *escaped = g_uri_escape_string(script, NULL, FALSE);
    g_autofree char *path =
        g_strconcat(own, "/exec?container=" POD_CONTAINER "&stdin=true&stdout=true&stderr=true",
                    "&command=%2Fbin%2Fsh&command=-c&command=", escaped, NULL);
    Duct *duct = cluster_connect(cluster, path, wait, NULL);
    if (duct)
        return duct;
    /* A plain call renews credentials that were refused, and says more of a pod that is gone. */
    g_autoptr(json_t) pod = pod_get(cluster, name, wait, error);
    g_autofree char *ending = pod ? pod_ending(pod) : NULL;
    if (ending)
        fail(error, ERROR_NOT_FOUND, "the pod has ended: %s", ending);
    return pod && !ending ? cluster_connect(cluster, path, wait, error) : NULL;
}

bool pod_delete(const Cluster *cluster, const char *name, const Wait *wait, GError **error)
{
    g_autofree char *path = path_of(cluster, name);
    g_autoptr(GError) cause = NULL;
    return cluster_call(cluster, "DELETE", path, NULL, wait, NULL, &cause) ||
           error_is(cause, ERROR_NOT_FOUND) || fail_with(error, &cause);
}
