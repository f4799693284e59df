/* Instances, as EC2 describes them. */
#pragma once

#include "provider/ec2/api.h"

/* ERROR_NOT_FOUND is for one that ended long ago, or is too new to show. */
json_t *instance_describe(const Ec2 *ec2, const char *id, const Wait *wait, GError **error);
Presence instance_presence(const json_t *instance);

/* {ID: NAME} of this owner's that are not gone: all of them, or those with that name. */
json_t *instances_list(const Ec2 *ec2, const char *name, const Wait *wait, GError **error);

/* Asks for it, and sets the record's id. */
bool instance_create(const Ec2 *ec2, Record *record, const Order *order, const Wait *wait,
                     GError **error);
/* Waits until it runs, and describes it. With `may_start`, one that has stopped is started. */
json_t *instance_await(const Ec2 *ec2, const char *id, bool may_start, const Wait *wait,
                       GError **error);
bool instance_stop(const Ec2 *ec2, const char *id, const Wait *wait, GError **error);
bool instance_terminate(const Ec2 *ec2, const char *id, const Wait *wait, GError **error);
