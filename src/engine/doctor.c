#include "engine/doctor.h"

#include <sys/statvfs.h>

#include "engine/throwaway.h"

#define LOW_SPACE ((guint64)1 << 30)

typedef struct {
    Engine *engine;
    const Caller *caller;
} Patient;

/* Returns what it found, or NULL and why not. */
typedef char *Examination(const Patient *patient, GError **error);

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

static char *examine_program(const Patient *patient, const char *const *argv, GError **error)
{
    g_autoptr(Throwaway) throwaway = throwaway_start(patient->engine, patient->caller,
                                                     &(OriginOptions){.is_empty = true}, error);
    g_autoptr(GString) said =
        throwaway ? box_output(throwaway->box, argv, &patient->caller->wait, error) : NULL;
    return said ? g_strndup(g_strstrip(said->str), 1000) : NULL;
}

static char *examine_sandbox(const Patient *patient, GError **error)
{
    g_autofree char *kernel = examine_program(patient, STRV("uname", "-sr"), error);
    return kernel ? g_strdup_printf("%s, on %s", patient->caller->settings->provider, kernel)
                  : NULL;
}

/* With a project of no files, which goes away again. */
static char *examine_files(const Patient *patient, GError **error)
{
    Engine *engine = patient->engine;
    g_autoptr(Origin) origin =
        origin_prepare(engine, patient->caller, &(OriginOptions){.is_empty = true}, NULL, error);
    g_autoptr(Scratch) scratch = origin ? scratch_new(engine->scratch, error) : NULL;
    g_autoptr(Box) box = scratch ? box_start(engine, patient->caller, origin->row, origin->repo,
                                             scratch->path, error)
                                 : NULL;
    if (!box)
        return NULL;
    if (sandbox_machine(box->sandbox)->is_layered)
        return g_strdup("layers (overlayfs)");
    return g_strdup(
        g_str_equal(patient->caller->settings->files, "copy")
            ? "copied into each sandbox, as the settings ask"
            : "copied into each sandbox, because overlayfs does not work on the state folder");
}

static char *examine_agent(const Patient *patient, GError **error)
{
    const Harness *harness = harness_find(patient->caller->settings->harness, error);
    if (!harness || !harness_check_installed(harness, caller_search_path(patient->caller), error))
        return NULL;
    return examine_program(patient, STRV(harness->program, "--version"), error);
}

static char *examine_key(const Patient *patient, GError **error)
{
    g_autoptr(Upstream) upstream =
        upstream_new(caller_variables(patient->caller), patient->caller->settings, error);
    return upstream ? g_strdup_printf("set, for %s (not tried)", upstream->shown_url) : NULL;
}

static const struct {
    const char *name;
    Examination *examine;
    bool is_required; /* For any sandbox, and not only for an agent. */
} examinations[] = {
    {"disk", examine_disk, false},      {"git", examine_git, true},
    {"sandbox", examine_sandbox, true}, {"files", examine_files, true},
    {"agent", examine_agent, false},    {"model key", examine_key, false},
};

json_t *doctor_examine(Engine *engine, const Caller *caller)
{
    json_t *findings = json_array();
    g_autofree char *last_failure = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(examinations); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *found = examinations[i].examine(&(Patient){engine, caller}, &error);
        const char *bad = examinations[i].is_required ? "failed" : "warning";
        const char *detail = found ? found : error->message;
        if (g_strcmp0(detail, last_failure) == 0) {
            detail = "not tried, for the reason above";
        } else if (!found) {
            g_free(last_failure);
            last_failure = g_strdup(detail);
        }
        json_array_append_new(findings,
                              json_pack("{ss ss so}", "name", examinations[i].name, "status",
                                        found ? "ok" : bad, "detail", json_text(detail)));
    }
    return findings;
}
