/* Calls to a program that provides machines. docs/providers/exec.md has the protocol. */
#pragma once

#include "provider/remote/driver.h"

typedef struct {
    char *program;
    char **environment;
    json_t *traits; /* What `describe` has printed, as {KEY: VALUE}. */
} Plugin;

Plugin *plugin_open(const ProviderAccess *access, const Wait *wait, GError **error);
void plugin_free(Plugin *plugin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plugin, plugin_free)

/* Whether `describe` has said yes to that. */
bool plugin_has(const Plugin *plugin, const char *trait);

typedef struct {
    const char *verb, *name;      /* The second may be NULL. */
    const char *const *variables; /* Beyond the usual ones, or NULL. */
} PluginCall;

/* Returns the lines that it printed. */
char **plugin_call(const Plugin *plugin, const PluginCall *call, const Wait *wait, GError **error);
Duct *plugin_run(const Plugin *plugin, const char *name, const char *script, GError **error);

/* From the lines of `describe`. */
json_t *traits_parse(char **lines, GError **error);
