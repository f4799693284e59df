/* What is particular to one kind of remote machine. A driver makes, pauses and removes machines,
 * and opens a byte stream into one. All else is the same for each, and is remote.c's. */
#pragma once

#include "provider/provider.h"
#include "provider/remote/duct.h"
#include "provider/remote/record.h"

/* Every machine carries these two, as labels or tags: ProviderAccess.owner, and Record.name. */
#define LABEL_OWNER "paddock.owner"
#define LABEL_NAME "paddock.name"

/* The first line of a script that may run as root. An image's PATH may begin with a folder that a
 * workload can write. */
#define SAFE_PATH "PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH\n"

/* The start of a driver's own structure. Several threads use it at once. */
typedef struct {
    const Driver *driver;
    char *owner;
    /* Where its machines are, for people: a URL and a namespace, say. It holds no secret. A machine
     * is only ever looked for at the place where it was made. */
    char *place;
    /* Where the place does not say whose machines are seen there: a digest of the key, or NULL. */
    char *identity;
} Account;

typedef struct {
    const char *image; /* NULL for the driver's own default. */
    Limits limits;
    /* It is a workspace's, so its disk should outlast a time limit. Any other is to vanish. */
    bool is_lasting;
    /* For `/bin/sh -c`, as the first process of a container. It ends when the machine is abandoned.
     */
    const char *entry;
    /* The provider is to stop the machine once extend() has not been called for the first, and in
     * any case after the second. */
    guint lease_seconds, longest_seconds;
    const Progress *progress;
} Order;

typedef enum {
    PRESENCE_RUNNING, /* Or on its way there. */
    PRESENCE_RESTING, /* Paused or stopped, with its disk. */
    PRESENCE_GONE,
} Presence;

/* Each function waits until what it was asked for is so. Messages name the service, and the cure.
 */
struct Driver {
    /* Reads settings and credentials, and keeps nothing of `access`. It sets `place`, and any
     * `identity`. */
    Account *(*open)(const ProviderAccess *access, const Wait *wait, GError **error);
    /* Frees the structure. The Account in it has been cleared. */
    void (*close)(Account *account);

    /* Makes one machine at most, however often its requests are cut, and calls record_set_id() as
     * soon as it can. Whatever a failure leaves is found by list(), and removed. A request that may
     * make a machine is never cancelled, or that could appear after the search for it. */
    bool (*launch)(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error);
    bool (*find)(Account *account, const Record *record, Presence *ret, const Wait *wait,
                 GError **error);
    /* Both may be NULL. The second is also for a machine that its time limit has stopped. */
    bool (*pause)(Account *account, const Record *record, const Wait *wait, GError **error);
    bool (*resume)(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error);
    /* May be NULL. */
    bool (*extend)(Account *account, const Record *record, guint lease_seconds, const Wait *wait,
                   GError **error);
    /* Returns once the provider has taken that on. One that is gone already is no failure. */
    bool (*remove)(Account *account, const char *id, const Wait *wait, GError **error);
    /* {ID: NAME} for each machine of this owner's that is not gone. */
    json_t *(*list)(Account *account, const Wait *wait, GError **error);

    /* A driver has either this, which runs `/bin/sh -c script` on a duct, as root where it can, */
    Duct *(*run)(Account *account, const Record *record, const char *script, const Wait *wait,
                 GError **error);
    /* or these two. The first runs it to its end with `input`, which may be NULL and which no other
     * user there may read, and returns all that it printed, whatever its status. The second opens
     * a WebSocket to STATION_PORT. */
    GString *(*execute)(Account *account, const Record *record, const char *script, GBytes *input,
                        const Wait *wait, GError **error);
    Duct *(*dial)(Account *account, const Record *record, const Wait *wait, GError **error);

    /* May be NULL. Shows by trial that the provider blocks this machine's network. ERROR_FORBIDDEN
     * says that it does not. It is called once the station runs, and before any workload does. */
    bool (*prove_closed)(Account *account, Record *record, const Order *order, const Wait *wait,
                         GError **error);
    /* May be NULL, for STATION_FOLDER. As one word of a shell's. */
    char *(*station_folder)(Account *account, const Record *record);

    /* The machine exists for one sandbox, so the guest may change it where it cannot nest. */
    bool is_disposable;
    bool is_container; /* It runs Order.entry, and has its image's variables. */
    bool pause_keeps_processes;
    Enforcement enforcement;
};

extern const Driver docker_driver, kubernetes_driver, e2b_driver, daytona_driver, ec2_driver,
    ssh_driver, exec_driver;
