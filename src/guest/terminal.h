/* A command on a terminal of the sandbox's own.
 *
 * A keeper leads the terminal's session, as a login shell would, and runs the command as its
 * foreground job. Were the command the leader, the kernel would ignore Ctrl-Z for it, and its exit
 * would hang up what it left in the background. To the guest the keeper stands for the command: it
 * has pipes, passes signals on, and stops and exits when the command does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "guest/launch.h"

/* Returns the master. */
int terminal_open(uint32_t window);
/* For a session leader whose stdin and stdout are to be the keyboard and the screen. Its stderr
 * becomes the command's, unless that is to be on the terminal too. */
_Noreturn void terminal_keep(int master, const Launch *launch, bool takes_errors);
