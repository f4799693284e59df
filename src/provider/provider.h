/* Where sandboxes come from. A provider makes a machine with the guest running in it, and hands
 * back a byte stream to that guest. Nothing above this folder knows one provider from another. */
#pragma once

#include "base/limits.h"
#include "base/settings.h"
#include "wire/archive.h"

typedef struct Provider Provider;
typedef struct Driver Driver;
typedef struct Machine Machine;

/* What a provider needs in order to reach its machines. */
typedef struct {
    /* The operator's, with the provider's credentials. None goes into a machine. */
    const char *const *variables;
    const Settings *settings;
    const char *argument; /* What follows the colon in `exec:PROGRAM` or `ssh:HOST`, or NULL. */
    const char *owner;    /* It stands for the state folder, in hexadecimal. */
    const char *state;    /* The state folder. fleet_open() fills in the two above. */
} ProviderAccess;

/* For telling the person of a start that takes long. */
typedef struct {
    void (*tell)(void *data, const char *text);
    void *data;
} Progress;

/* `progress` may be NULL. */
void progress_tell(const Progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct {
    char *source; /* A real path on the host. */
    char *target;
    bool is_writable;
} Share;

typedef struct {
    /* The provider's own, on this host. A machine made in it again has the same files. */
    const char *folder;
    const char *project_inside; /* SANDBOX_PROJECT, or a folder in it. */
    /* A sealed checkout to start from, and the git objects that it borrows. Both may be NULL. */
    const char *layer, *history;
    const char *prepared; /* A layer to go below that one, or NULL. */
    /* A root file system, or NULL for the host's tools. */
    const char *image;
    /* It has uid 0 inside, and what it writes changes `image` itself. */
    bool is_builder;
    bool has_plain_user; /* See SANDBOX_PLAIN_USER. */
    /* Programs of the host's that are to be in SANDBOX_PROGRAMS: name to path. */
    GHashTable *programs;
    /* Read-only files that Paddock makes for it: absolute path to text. */
    GHashTable *files;
    const GArray *shares; /* Of Share, parents first. */
    Limits limits;

    /* The caller's variables, by which their tools are found. None goes inside. */
    const char *const *caller_variables;
    /* Host folders that must not show inside, even where they lie in one that does. */
    const char *const *private_folders;
    const char *project; /* Its folder on the host, or NULL. It is private too. */
    const Settings *settings;
    /* NULL, or the place of a started spare. If that is just what is asked for, it is taken. */
    Machine **spare;

    /* For a remote provider, which has no use for layers, `history`, `image`, `programs`, shares or
     * the caller's tools. */
    const char *provider;   /* As --provider takes it. */
    const char *image_name; /* The provider's own name for one, or NULL. */
    bool is_lasting;        /* `folder` is a workspace's. */
    bool only_adopts;       /* No new machine is wanted, should the folder's be gone. */
    ProviderAccess access;
    Progress progress;
} MachineSpec;

/* How each limit is enforced, in words, or NULL where the guest can only do its best. */
typedef struct {
    const char *cpus, *memory, *processes, *disk;
} Enforcement;

/* The native sandbox, on this host or inside a remote machine; the machine itself, with a network
 * that is shown to be blocked; the same, where that is not shown. */
#define ISOLATION_NATIVE "native"
#define ISOLATION_NESTED "nested"
#define ISOLATION_IN_PLACE "in_place"
#define ISOLATION_UNENFORCED "unenforced"

/* Where a new machine finds the files that its folder had. */
typedef enum {
    FILES_IN_PLACE,
    FILES_SAVED, /* They must be put back. */
    FILES_NONE,
} MachineFiles;

typedef enum {
    REST_FROZEN,  /* Its processes will go on. */
    REST_STOPPED, /* Only its disk is left, for the next machine in its folder. */
    REST_NONE,    /* It should be destroyed. */
} Rest;

struct Machine {
    const Provider *provider;
    int stream; /* The guest has said GUEST_READY on it. */
    bool passes_fds;
    /* Whether the layers are in place, and list_changes() works. If not, they must be copied in. */
    bool is_layered;
    bool has_overlay;
    char *project_inside;
    bool diverts; /* As the guest has said. */
    const char *isolation;
    MachineFiles files;
    /* The next one in its folder is about to take it over, so destroy() leaves it as it is. */
    bool is_spared;

    /* What programs need in order to find the machine's tools: NAME=VALUE, and files for the home
     * folder by relative path. */
    char **variables;
    GHashTable *home_files;
};

/* With no user namespace, an rlimit would count the processes of every sandbox on that kernel. */
static inline bool machine_counts_processes(const Machine *machine)
{
    return g_strcmp0(machine->isolation, ISOLATION_IN_PLACE) != 0 &&
           g_strcmp0(machine->isolation, ISOLATION_UNENFORCED) != 0;
}

struct Provider {
    const char *name;
    Machine *(*create)(const MachineSpec *spec, const Wait *wait, GError **error);
    /* Ends every process in it, without waiting. */
    void (*kill)(Machine *machine);
    /* Kills it, and returns when its files are no longer in use. A remote one is only paused if it
     * has a workspace's files, and they have not been saved. */
    void (*destroy)(Machine *machine);

    /* Makes `to` a folder in which a machine would have the files of one in `from`. */
    bool (*copy_files)(const char *from, const char *to, const Wait *wait, GError **error);
    /* Makes `layer` of what was written in a machine that has ended. Its folder is then spent. */
    bool (*take_layer)(const char *folder, const char *layer, GError **error);
    /* Lists what differs from `layer` under the project, as pack_listing() does. */
    bool (*list_changes)(Machine *machine, Archive *listing);
    /* Makes a new layer writable for this provider's sandboxes, before it is sealed. */
    bool (*adopt_layer)(const char *layer, const Settings *settings, GError **error);

    bool is_on_this_machine; /* As a rule, at least. */

    /* Only a remote provider has these. */
    const Driver *driver;
    bool takes_argument;
    size_t image_setting; /* Where in Settings its usual image is, or 0 if it has no images. */
    /* From now on the machine has the folder's files, and any copy of them is out of date. */
    bool (*take_files)(Machine *machine, GError **error);
    /* For one whose processes are held still, and whose files have been saved. */
    Rest (*pause)(Machine *machine);
    bool (*resume)(Machine *machine, const Wait *wait, GError **error);

    /* Only the native one has these, and list_changes(). The first is called once, as the engine
     * starts and before it has a thread or a child. */
    void (*prepare)(void);
    /* Whether its guest is waiting for a request, and is its only process. */
    bool (*is_still)(Machine *machine);
    Enforcement (*enforcement)(void);
    /* How many processes have been ended for want of memory, where that limit is enforced. */
    guint64 (*count_memory_kills)(Machine *machine);
    /* A spare is a machine that is made before it is asked for. This one is to be as `model` was
     * when new, in `folder`. It is NULL for a kind that is not worth it, and else to be destroyed.
     */
    Machine *(*plan_spare)(const Machine *model, const char *folder);
    bool (*start_spare)(Machine *spare);
};

/* `name` is as --provider takes it. */
const Provider *provider_find(const char *name, GError **error);
const char *provider_argument(const char *name);
bool provider_is_remote(const char *name);
const char *provider_usual_image(const Provider *provider, const Settings *settings);
Enforcement provider_enforcement(const Provider *provider);
/* NULL after the last. */
const Provider *provider_at(size_t index);
void providers_prepare(void);

/* The names of the remote machines that no sandbox of this engine's is in. */
GPtrArray *machines_unattended(const char *state);
/* Removes those of them that no workspace needs. After a failure it goes on with the rest. */
bool machines_remove_orphans(const ProviderAccess *access, const Wait *wait, GError **error);
