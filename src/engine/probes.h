/* Asks package managers where they fetch from. The answers are {PRESET: [ORIGIN]}, and hold no
 * password. No project's settings are in reach of these questions. */
#pragma once

#include "base/json.h"
#include "wire/io.h"

/* Runs a shell script somewhere, and returns what it printed, or NULL. */
typedef GString *ProbeRunner(void *data, const char *script);
/* Of an image, with all that is in it. */
json_t *probes_ask(ProbeRunner *run, void *data);

typedef struct {
    char *cache;      /* A folder. */
    char **variables; /* The caller's, less any folder on PATH that is the project's. */
} HostProbe;

HostProbe host_probe_new(const char *state, const char *const *caller_variables,
                         const char *project);
void host_probe_clear(HostProbe *probe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostProbe, host_probe_clear)
/* Of the host, for those presets. An answer is kept until its program or its settings change. That
 * of one which did not answer in time is null. */
json_t *host_probe_ask(const HostProbe *probe, const char *const *presets, const Wait *wait);
/* The first URL that a script prints on the host, without any password, or NULL. */
char *host_probe_url(const HostProbe *probe, const char *script, const Wait *wait);
