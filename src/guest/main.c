/* paddock-guest: builds the native sandbox, and runs inside every sandbox. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "guest/guest.h"
#include "jail/jail.h"

/* Moves the link off the standard descriptors, where a stray message would corrupt it. */
static int serve(bool passes_fds)
{
    int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (in < 0 || out < 0 || null < 0)
        return 1;
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    close(null);
    return guest_serve(in, out, passes_fds);
}

int main(int argc, char **argv)
{
    bool passes_fds = argc == 3 && strcmp(argv[2], "pass") == 0;
    if (passes_fds || (argc == 3 && strcmp(argv[2], "relay") == 0)) {
        if (strcmp(argv[1], "jail") == 0)
            return jail_start(argv[2]);
        if (strcmp(argv[1], "serve") == 0)
            return serve(passes_fds);
    }
    fputs("usage: paddock-guest jail|serve pass|relay\n"
          "Paddock's engine starts this program. The command to type is `paddock`.\n",
          stderr);
    return 2;
}
