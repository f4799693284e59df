#include "guest/hook.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "wire/guest_protocol.h"
#include "wire/scope.h"

/* Agents take any other status for consent. */
#define EXIT_BLOCK 2
/* So do they a hook that they have had to end, which is why it ends itself first. */
#define PATIENCE_MS 30000

/* An abstract name, which belongs to the network namespace and cannot be deleted. */
const struct sockaddr_un hook_address = {AF_UNIX, "\0paddock-hook"};

static bool send_input(int engine, const Wait *wait)
{
    char chunk[64 << 10];
    ssize_t got;
    while ((got = io_read(STDIN_FILENO, chunk, sizeof chunk, wait)) > 0)
        if (!io_write(engine, chunk, (size_t)got, wait))
            return false;
    return got == 0 && shutdown(engine, SHUT_WR) == 0;
}

int hook_run(void)
{
    signal(SIGPIPE, SIG_IGN);
    Wait wait = wait_for(PATIENCE_MS, -1);
    auto_close int engine = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    char answer[4096] = {0};
    if (connect(engine, (const struct sockaddr *)&hook_address, sizeof hook_address) < 0 ||
        !send_input(engine, &wait) || io_read(engine, answer, sizeof answer - 1, &wait) <= 0)
        strcpy(answer, "Blocked: Paddock could not check this call against its security policy.");
    if (answer[0] == HOOK_CONSENT)
        return 0;
    fprintf(stderr, "%s\n", answer);
    return EXIT_BLOCK;
}
