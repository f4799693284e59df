#include "provider/kubernetes/pod_spec.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE NULL
#endif

#define GRACE_SECONDS 1

json_t *node_selector_parse(const char *text, GError **error)
{
    g_autoptr(json_t) selector =
        json_pack("{ssss*}", "kubernetes.io/os", "linux", "kubernetes.io/arch", ARCHITECTURE);
    g_autoptr(GRegex) spaced = g_regex_new("\\s*=\\s*", G_REGEX_RAW, 0, NULL);
    g_autofree char *tight = g_regex_replace_literal(spaced, text ? text : "", -1, 0, "=", 0, NULL);
    g_auto(GStrv) pairs = settings_list(tight);
    for (char **pair = pairs; *pair; pair++) {
        if (!g_regex_match_simple("^[\\w./-]+=[\\w.-]*\\z", *pair, G_REGEX_RAW, 0)) {
            fail(error, ERROR_FAILED,
                 "node_selector under [kubernetes] is a list of LABEL=VALUE. Not \"%s\"", *pair);
            return NULL;
        }
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        json_object_set_new(selector, parts[0], json_string(parts[1]));
    }
    return g_steal_pointer(&selector);
}

json_t *pod_labels(const Cluster *cluster, const char *record_name, const char *network)
{
    /* A mesh's sidecar would be a way out, and cannot start without one. */
    return json_pack("{ssssssssssss}", LABEL_OWNER, cluster->account.owner, LABEL_NAME, record_name,
                     LABEL_NETWORK, network, "app.kubernetes.io/managed-by", "paddock",
                     "sidecar.istio.io/inject", "false", "istio.io/dataplane-mode", "none");
}

/* Memory is always asked for in full: a node that runs short of it evicts. */
static json_t *amounts(const Limits *limits, guint percent)
{
    guint64 millicores = (guint64)(limits->cpus * 10 * percent + 0.5);
    guint64 disk_kib = (limits->disk >> 10) * percent / 100;
    return json_pack("{sososo}", "cpu", json_sprintf("%lum", MAX(millicores, 1)), "memory",
                     json_sprintf("%luKi", limits->memory >> 10), "ephemeral-storage",
                     json_sprintf("%luKi", disk_kib));
}

/* Paddock's own watchdogs should come first, since they keep the sandbox and its files. For disk
 * the kubelet evicts, and for memory it has cgroup v2 end every process of the container. */
static Limits with_headroom(Limits limits)
{
    limits.memory += limits.memory / 4 + ((guint64)64 << 20);
    limits.disk += limits.disk / 4 + ((guint64)1 << 30);
    return limits;
}

static json_t *container(const Cluster *cluster, const Order *order)
{
    /* The kubelet would expand $(NAME), and make one $ of two. */
    g_autoptr(GString) entry = g_string_new(order->entry);
    g_string_replace(entry, "$", "$$", 0);
    Limits most = with_headroom(order->limits);
    json_t *resources = json_pack("{soso}", "limits", amounts(&most, 100), "requests",
                                  amounts(&order->limits, cluster->reserve_percent));
    json_t *security = json_pack("{sisisbs{s[s]s[ssss]}}", "runAsUser", 0, "runAsGroup", 0,
                                 "allowPrivilegeEscalation", false, "capabilities", "drop", "ALL",
                                 "add", "NET_ADMIN", "SETUID", "SETGID", "CHOWN");
    return json_pack("{sssos[sss]sososs}", "name", POD_CONTAINER, "image",
                     json_text(order->image ? order->image : cluster->image), "command", "/bin/sh",
                     "-c", entry->str, "resources", resources, "securityContext", security,
                     "terminationMessagePolicy", "FallbackToLogsOnError");
}

json_t *pod_spec(const Cluster *cluster, const char *name, const json_t *labels, const Order *order)
{
    json_t *spec = json_pack(
        "{s[o]sssbsbsisIsosss{s[s]}}", "containers", container(cluster, order), "restartPolicy",
        "Never", "automountServiceAccountToken", false, "enableServiceLinks", false,
        "terminationGracePeriodSeconds", GRACE_SECONDS, "activeDeadlineSeconds",
        (json_int_t)order->longest_seconds, "nodeSelector", json_deep_copy(cluster->node_selector),
        "dnsPolicy", "None", "dnsConfig", "nameservers", "127.0.0.1");
    json_object_set_new(spec, "securityContext",
                        json_pack("{s{ss}s[{ssss}]}", "seccompProfile", "type", "RuntimeDefault",
                                  "sysctls", "name", "net.ipv4.ip_unprivileged_port_start", "value",
                                  "0"));
    if (cluster->runtime_class)
        json_object_set_new(spec, "runtimeClassName", json_text(cluster->runtime_class));
    if (cluster->pull_secret)
        json_object_set_new(spec, "imagePullSecrets",
                            json_pack("[{so}]", "name", json_text(cluster->pull_secret)));
    json_t *annotations =
        json_pack("{ssssss}", "linkerd.io/inject", "disabled", "karpenter.sh/do-not-disrupt",
                  "true", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    return json_pack("{sssss{sssoso}so}", "apiVersion", "v1", "kind", "Pod", "metadata", "name",
                     name, "labels", json_deep_copy(labels), "annotations", annotations, "spec",
                     spec);
}
