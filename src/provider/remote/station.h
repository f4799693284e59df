/* The station: `paddock-guest` as a daemon in a remote machine, which outlasts any one stream. */
#pragma once

#include "provider/remote/driver.h"

#define STATION_FOLDER "/var/lib/paddock"
/* For its WebSockets, with a driver that has dial(). */
#define STATION_PORT 49700

/* For Order.entry. With a `port` other than 0 it listens there too. The station ends when nobody
 * has been connected for `patience_seconds`. */
char *station_entry(guint16 port, guint patience_seconds);

/* Copies the guest in, and starts the station unless it runs already. */
bool station_install(Account *account, const Record *record, guint patience_seconds,
                     const Wait *wait, GError **error);
/* A stream to it. Whatever a login has printed first is skipped. */
Duct *station_dial(Account *account, const Record *record, const Wait *wait, GError **error);

/* Whether the machine can connect to that address and port within two seconds. */
bool station_probe(Account *account, const Record *record, const char *address, guint16 port,
                   bool *ret_has_reached, const Wait *wait, GError **error);

/* For a machine that stays: a script that ends the station in `folder`, a word of a shell's, and
 * removes all that it had. It prints STATION_DONE if that is so, or was so already. */
char *station_removal(const char *folder);
#define STATION_DONE "paddock-done"
