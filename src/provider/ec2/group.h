/* Paddock's security group: nothing goes out, and only ssh comes in. */
#pragma once

#include "provider/ec2/api.h"

/* Returns its id, once EC2 has shown that it has those rules and no others. */
char *group_prepare(const Ec2 *ec2, const Wait *wait, GError **error);

/* From [ec2] ssh_from to an array of blocks as EC2 writes them, sorted, and each only once. */
json_t *blocks_parse(const char *list, GError **error);
