#include "engine/doctor.h"

#include <sys/statvfs.h>

#include "engine/probes.h"
#include "engine/trials.h"
#include "policy/presets.h"

#define LOW_SPACE ((guint64)1 << 30)

static char *examine_disk(const Patient *patient, GError **error)
{
    const char *state = patient->engine->state;
    struct statvfs disk;
    if (statvfs(state, &disk) < 0) {
        fail_errno(error, "%s", state);
        return NULL;
    }
    guint64 available = (guint64)disk.f_bavail * disk.f_frsize;
    g_autofree char *size = g_format_size(available);
    if (available >= LOW_SPACE)
        return g_strdup_printf("%s free in %s", size, state);
    fail(error, ERROR_NO_SPACE,
         "only %s free in %s. Free some space, or set PADDOCK_HOME to a folder on a larger disk",
         size, state);
    return NULL;
}

static char *examine_git(const Patient *patient, GError **error)
{
    return git_version(&patient->caller->wait, error);
}

static char *examine_sandbox(const Patient *patient, GError **error)
{
    g_autofree char *kernel = trial_output(patient, STRV("uname", "-sr"), error);
    return kernel ? g_strdup_printf("%s, on %s", patient->caller->settings->provider, kernel)
                  : NULL;
}

static void append_proxy(GString *text, const char *proxy)
{
    g_autoptr(GUri) uri = proxy ? g_uri_parse(proxy, G_URI_FLAGS_ENCODED, NULL) : NULL;
    g_autofree char *shown = uri ? g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO) : NULL;
    if (proxy)
        g_string_append_printf(text, "; through the proxy %s",
                               shown ? shown : "whose address is not a URL");
}

static char *examine_registries(const Patient *patient, GError **error)
{
    const Caller *caller = patient->caller;
    g_auto(GStrv) presets = presets_choose(caller->settings->presets, error);
    if (!presets)
        return NULL;
    g_auto(HostProbe) probe =
        host_probe_new(patient->engine->state, caller_variables(caller), NULL);
    g_autoptr(json_t) answers = host_probe_ask(&probe, (const char *const *)presets, &caller->wait);
    g_autoptr(Route) route = route_new(caller_variables(caller));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u presets", g_strv_length(presets));
    const char *preset;
    const json_t *origins;
    json_object_foreach (answers, preset, origins) {
        g_auto(GStrv) list = json_to_bytes_list(origins);
        g_autofree char *all = list ? g_strjoinv(", ", list) : g_strdup("an unknown one");
        g_string_append_printf(text, "; %s uses %s", preset, *all ? all : "none");
    }
    append_proxy(text, route->other_proxy);
    return g_string_free(g_string_append(text, " (not tried)"), FALSE);
}

static char *examine_agent(const Patient *patient, GError **error)
{
    const Harness *harness =
        harness_find(caller_harness(patient->caller), patient->caller->settings, error);
    if (!harness || (!provider_is_remote(patient->caller->settings->provider) &&
                     !harness_check_installed(harness, caller_search_path(patient->caller), error)))
        return NULL;
    if (!harness->program)
        return g_strdup("builtin, which needs no installation");
    return trial_output(patient, STRV(harness->program, "--version"), error);
}

static char *examine_key(const Patient *patient, GError **error)
{
    const char *const *variables = caller_variables(patient->caller);
    const Settings *settings = patient->caller->settings;
    const Harness *harness = harness_find(caller_harness(patient->caller), settings, error);
    if (!harness || !upstreams_available(harness->vendors, variables, settings, error))
        return NULL;
    GString *text = g_string_new(NULL);
    for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
        g_autoptr(Upstream) upstream =
            (harness->vendors & VENDORS_KEYLESS ? upstream_new_keyless
                                                : upstream_new)(vendor, variables, settings, NULL);
        if (upstream)
            g_string_append_printf(text, "%s%s, for %s", text->len ? "; " : "",
                                   *upstream->key ? "set" : "none", upstream->shown_url);
    }
    return g_string_free(g_string_append(text, " (not tried)"), FALSE);
}

static const struct {
    const char *name;
    Examination *examine;
    /* For any sandbox, and not only for an agent. Even so, ERROR_CONFLICT is only a warning. */
    bool is_required;
    bool is_native; /* It is of this machine. On another, each trial would cost a machine too. */
} examinations[] = {
    {"disk", examine_disk, false},      {"git", examine_git, true},
    {"sandbox", examine_sandbox, true}, {"files", try_files, true, true},
    {"network", try_network, true},     {"registries", examine_registries, true},
    {"limits", try_limits, true, true}, {"terminal", try_terminal, true, true},
    {"policy", try_hook, true, true},   {"agent", examine_agent, false},
    {"model key", examine_key, false},
};

json_t *doctor_examine(Engine *engine, const Caller *caller)
{
    json_t *findings = json_array();
    g_autofree char *last_failure = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(examinations); i++) {
        if (examinations[i].is_native && provider_is_remote(caller->settings->provider))
            continue;
        g_autoptr(GError) error = NULL;
        g_autofree char *found = examinations[i].examine(&(Patient){engine, caller}, &error);
        const char *bad =
            examinations[i].is_required && !error_is(error, ERROR_CONFLICT) ? "failed" : "warning";
        const char *detail = found ? found : error->message;
        if (g_strcmp0(detail, last_failure) == 0) {
            detail = "not tried, for the reason above";
        } else if (!found) {
            string_replace(&last_failure, detail);
        }
        json_array_append_new(findings,
                              json_pack("{ss ss so}", "name", examinations[i].name, "status",
                                        found ? "ok" : bad, "detail", json_text(detail)));
    }
    return findings;
}
