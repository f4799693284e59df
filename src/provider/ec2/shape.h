/* What an instance is made of: its image, its type and its disk. */
#pragma once

#include "provider/ec2/api.h"

/* Those parameters of RunInstances. */
json_t *shape_choose(const Ec2 *ec2, const Order *order, const Wait *wait, GError **error);
