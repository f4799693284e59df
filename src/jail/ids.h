/* Who is who in a user namespace. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint32_t uid, gid;
} Ids;

/* One uid and one gid are all that exist in the namespace of `pid`. */
void ids_map(pid_t pid, Ids inside, Ids outside);
/* For root: a namespace with that mapping and nobody in it, for an idmapped mount. */
int ids_namespace(Ids inside, Ids outside);
