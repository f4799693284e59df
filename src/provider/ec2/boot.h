/* What cloud-init sets up in an instance: its keys, our login, and its time limit. */
#pragma once

#include "provider/ec2/api.h"

#define BOOT_USER "paddock"
/* In Record.folder. The second pins the host key, under the machine's name. */
#define CLIENT_KEY_FILE "client_key"
#define KNOWN_HOSTS_FILE "known_hosts"

/* Makes those two files, and returns the user data in base64. */
char *boot_prepare(const Ec2 *ec2, const Record *record, const Order *order, const Wait *wait,
                   GError **error);

/* A script that moves the shutdown. It fails unless the time limit is running. */
char *boot_lease_script(guint lease_seconds);
