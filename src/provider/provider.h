/* Where sandboxes come from. A provider makes a machine with the guest running in it, and hands
 * back a byte stream to that guest. Nothing above this folder knows one provider from another. */
#pragma once

#include "base/error.h"
#include "base/settings.h"
#include "wire/archive.h"

typedef struct Provider Provider;

typedef struct {
    /* The provider's own, on this host. A machine made in it again has the same files. */
    const char *folder;
    /* A sealed checkout to start from, and the git objects that it borrows. Both may be NULL. */
    const char *layer, *history;
    /* The caller's variables, by which their tools are found. None goes inside. */
    const char *const *caller_variables;
    /* Host folders that must not show inside, even where they lie in one that does. */
    const char *const *private_folders;
    const char *project; /* Its folder on the host, or NULL. It is private too. */
    const Settings *settings;
} MachineSpec;

typedef struct {
    const Provider *provider;
    int stream; /* The guest has said GUEST_READY on it. */
    bool passes_fds;
    /* Whether `layer` is in place, and list_changes() works. If not, it must be copied in. */
    bool is_layered;
    /* What programs need in order to find the machine's tools: NAME=VALUE, and files for the home
     * folder by relative path. */
    char **variables;
    GHashTable *home_files;
} Machine;

struct Provider {
    const char *name;
    Machine *(*create)(const MachineSpec *spec, const Wait *wait, GError **error);
    /* Ends every process in it, without waiting. */
    void (*kill)(Machine *machine);
    /* Kills it, and returns when its files are no longer in use. */
    void (*destroy)(Machine *machine);
    /* Lists what differs from `layer` under the project, as pack_listing() does. */
    bool (*list_changes)(Machine *machine, Archive *listing);
    /* Makes a new layer writable for this provider's sandboxes, before it is sealed. */
    bool (*adopt_layer)(const char *layer, const Settings *settings, GError **error);
};

const Provider *provider_find(const char *name, GError **error);
