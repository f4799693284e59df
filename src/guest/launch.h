/* What a child of the guest does in order to become a command. */
#pragma once

enum { EXIT_SANDBOX = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

typedef struct {
    const char *folder;
    const char **argv, **environment;
} Launch;

/* Its standard descriptors must be in place. */
_Noreturn void launch_command(const Launch *launch);
/* Says on `fd` that errno kept a command from starting. */
void launch_complain(int fd);
/* From waitpid's status to a shell's. */
int launch_status(int status);
