/* One connection from a sandbox to anywhere else: decided, checked, dialled and carried. */
#pragma once

#include "gateway/egress.h"

/* Takes `fd`, which was made to that address and port inside. Does not block. */
void outward_accept(Egress *egress, guint32 address, guint16 port, int fd, Workers *workers);
