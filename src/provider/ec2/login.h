/* The way into an instance: ssh with its own two keys, and then sudo. */
#pragma once

#include "provider/ec2/api.h"

/* Whether [ec2] address makes sense. */
bool login_check(const Ec2 *ec2, GError **error);

/* Notes the address of an instance that has just begun to run, and waits until it lets us in and
 * shows that its time limit is running. */
bool login_await(const Ec2 *ec2, Record *record, const json_t *instance, const Order *order,
                 const Wait *wait, GError **error);

Duct *login_run(const Ec2 *ec2, const Record *record, const char *script, const Wait *wait,
                GError **error);
bool login_extend(const Ec2 *ec2, const Record *record, guint lease_seconds, const Wait *wait,
                  GError **error);
