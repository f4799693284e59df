/* `paddock-guest hook`, which an agent runs before each tool. It relays the call to the engine
 * unread, and anything short of the engine's consent blocks the tool. */
#pragma once

#include <sys/un.h>

extern const struct sockaddr_un hook_address;

/* Returns the exit status. */
int hook_run(void);
