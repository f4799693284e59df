#include "engine/probes.h"

#include <sys/stat.h>

#include "base/child.h"
#include "base/files.h"
#include "base/variables.h"
#include "wire/tree.h"

#define PROBE_TIMEOUT_MS 10000
#define ORIGINS_MAX 64

#define QUIETLY                                                                                    \
    "export COREPACK_ENABLE_NETWORK=0 npm_config_update_notifier=false npm_config_logs_max=0; "    \
    "cd /; "

static const struct {
    const char *preset;
    const char *script;
    /* What the answer depends on. ~ is the home folder. */
    const char *const *programs;
    const char *const *files;
} probes[] = {
    {"npm", QUIETLY "npm config get registry || pnpm config get registry", STRV("npm", "pnpm"),
     STRV("~/.npmrc", "/etc/npmrc")},
    {"yarn", QUIETLY "yarn config get registry; yarn config get npmRegistryServer", STRV("yarn"),
     STRV("~/.yarnrc", "~/.yarnrc.yml")},
    /* Cloud images keep their mirrors in a file that the sources name. With its state in sight,
     * apt would first read every list of packages, which can take a second. */
    {"apt",
     "apt-get indextargets -o Dir::State=/dev/null -o Dir::Cache=/dev/null --no-release-info "
     "--format '$(REPO_URI)' | sort -u | while read -r uri; do "
     "case $uri in mirror+file:*) list=${uri#*:}; cat \"${list%/}\" ;; *) echo \"$uri\" ;; esac; "
     "done",
     STRV("apt-get"), STRV("/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/mirrors")},
    /* No preset has this name, so it counts only while an image is built. */
    {"conda", "micromamba info --json | grep /conda-forge/", STRV("micromamba"),
     STRV("~/.condarc")},
};

/* Each URL in the text, with `shape` made of its scheme (1), its host and port (2) and its path
 * (3). */
static json_t *find_urls(const GString *text, const char *shape)
{
    g_autoptr(GRegex) form =
        g_regex_new("^[\\s\"]*(https?://)(?:[^/\\s]*@)?([\\w.:\\[\\]-]+)([!#-~]*)",
                    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GHashTable) seen = string_set_new();
    g_autoptr(GMatchInfo) match = NULL;
    json_t *urls = json_array();
    for (g_regex_match(form, text ? text->str : "", 0, &match);
         g_match_info_matches(match) && json_array_size(urls) < ORIGINS_MAX;
         g_match_info_next(match, NULL)) {
        char *url = g_match_info_expand_references(match, shape, NULL);
        if (g_hash_table_add(seen, url))
            json_array_append_new(urls, json_text(url));
    }
    return urls;
}

json_t *probes_ask(ProbeRunner *run, void *data)
{
    json_t *answers = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        g_autofree char *script = g_strdup_printf("(%s) 2>/dev/null; true", probes[i].script);
        g_autoptr(GString) said = run(data, script);
        json_object_set_new(answers, probes[i].preset, find_urls(said, "\\1\\2"));
    }
    return answers;
}

HostProbe host_probe_new(const char *state, const char *const *caller_variables,
                         const char *project)
{
    HostProbe probe = {g_build_filename(state, "mirrors", NULL),
                       g_strdupv((char **)caller_variables)};
    const char *given = variable_get(caller_variables, "PATH");
    g_auto(GStrv) folders = g_strsplit(given ? given : "", ":", -1);
    g_autoptr(GString) path = g_string_new(NULL);
    for (char **folder = folders; *folder; folder++)
        if (**folder == '/' && !strstr(*folder, "/node_modules/") &&
            !(project && path_is_within(*folder, project)))
            g_string_append_printf(path, "%s:", *folder);
    variable_set(&probe.variables, "PATH",
                 g_string_append(path, "/usr/local/bin:/usr/bin:/bin:/usr/sbin")->str);
    probe.variables = g_environ_unsetenv(probe.variables, "ANTHROPIC_API_KEY");
    probe.variables = g_environ_unsetenv(probe.variables, "OPENAI_API_KEY");
    return probe;
}

void host_probe_clear(HostProbe *probe)
{
    g_free(probe->cache);
    g_strfreev(probe->variables);
}

static GString *run_on_host(const HostProbe *probe, const char *script, const Wait *wait)
{
    g_autoptr(GString) output = g_string_new(NULL), errors = g_string_new(NULL);
    ChildSpec spec = {STRV("/bin/sh", "-c", script),
                      (const char *const *)probe->variables,
                      NULL,
                      {-1, -1, -1, -1}};
    Wait limit = wait_within(wait, PROBE_TIMEOUT_MS);
    return child_run(&spec, &(ChildRun){.output = output, .errors = errors}, &limit, NULL)
               ? g_steal_pointer(&output)
               : NULL;
}

char *host_probe_url(const HostProbe *probe, const char *script, const Wait *wait)
{
    g_autoptr(GString) said = run_on_host(probe, script, wait);
    g_autoptr(json_t) urls = find_urls(said, "\\1\\2\\3");
    return g_strdup(json_string_value(json_array_get(urls, 0)));
}

/* Of a folder, the files in it. */
static void stamp(GString *key, const char *path, bool may_enter)
{
    struct stat status = {0};
    stat(path, &status);
    g_string_append_printf(key, "%s %lu %ld.%ld\n", path, status.st_ino, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec);
    g_autoptr(GDir) dir = may_enter ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        stamp(key, below, false);
    }
}

/* NULL if none of its programs is installed. */
static char *key_of(const HostProbe *probe, size_t row)
{
    const char *const *variables = (const char *const *)probe->variables;
    g_autoptr(GString) key = g_string_new(NULL);
    for (const char *const *name = probes[row].programs; *name; name++) {
        g_autofree char *program = program_find(*name, variable_get(variables, "PATH"));
        if (program)
            stamp(key, program, false);
    }
    if (!key->len)
        return NULL;
    for (const char *const *file = probes[row].files; *file; file++) {
        g_autofree char *path =
            **file == '~' ? g_build_filename("/", variable_get(variables, "HOME"), *file + 1, NULL)
                          : g_strdup(*file);
        stamp(key, path, true);
    }
    for (const char *const *variable = variables; *variable; variable++)
        if (g_ascii_strncasecmp(*variable, probes[row].preset, strlen(probes[row].preset)) == 0)
            g_string_append_printf(key, "%s\n", *variable);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, key->str, -1);
}

static json_t *ask_host(const HostProbe *probe, size_t row, const Wait *wait)
{
    g_autofree char *key = key_of(probe, row);
    g_autofree char *file = g_strdup_printf("%s/%s.json", probe->cache, probes[row].preset);
    g_autoptr(json_t) kept = key ? json_load_file(file, 0, NULL) : NULL;
    if (!key || json_has_string(kept, "key", key))
        return json_incref(json_object_get(kept, "origins"));
    g_autoptr(GString) said = run_on_host(probe, probes[row].script, wait);
    g_autoptr(json_t) answer =
        json_pack("{ss so}", "key", key, "origins", find_urls(said, "\\1\\2"));
    g_autofree char *text = json_to_line(answer);
    /* No answer may be the fault of the moment. A file that two threads tore is no JSON, and is
     * asked for again too. */
    if (json_array_size(json_object_get(answer, "origins")))
        file_write(file, text, -1, NULL);
    return said ? json_incref(json_object_get(answer, "origins")) : json_null();
}

json_t *host_probe_ask(const HostProbe *probe, const char *const *presets, const Wait *wait)
{
    json_t *answers = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        if (g_strv_contains(presets, probes[i].preset))
            json_object_set_new(answers, probes[i].preset, ask_host(probe, i, wait));
    return answers;
}
