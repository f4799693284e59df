/* paddock-guest: builds the native sandbox, and runs inside every sandbox. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest/guest.h"
#include "guest/hook.h"
#include "guest/mcp.h"
#include "jail/porter.h"
#include "station/approach.h"
#include "station/station.h"

static const char *const network_words[] = {
    [NETWORK_DIVERTED] = "diverted",
    [NETWORK_LISTENING] = "listening",
};

static const char *set_up_network(bool may_divert)
{
    return network_words[network_set_up(may_divert)];
}

/* `word` says how the network was set up. If nobody has done that, we must. */
static NetworkMode network_for(const char *word)
{
    if (!word)
        return network_set_up(true);
    return strcmp(word, network_words[NETWORK_DIVERTED]) ? NETWORK_LISTENING : NETWORK_DIVERTED;
}

static int serve(bool passes_fds, NetworkMode network)
{
    if (network == NETWORK_NONE) {
        perror("paddock-guest: cannot set up the network");
        return 1;
    }
    /* The link moves off the standard descriptors, where a stray message would corrupt it. */
    int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (in < 0 || out < 0 || null < 0)
        return 1;
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    close(null);
    return guest_serve(in, out, passes_fds, network);
}

static int run_porter(void)
{
    const char *network = porter_run(set_up_network);
    return network ? serve(false, network_for(network)) : 0;
}

static bool is_command(int argc, char **argv, const char *name, int arguments)
{
    return argc == 2 + arguments && strcmp(argv[1], name) == 0;
}

static unsigned number(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
    if (is_command(argc, argv, "hook", 0))
        return hook_run();
    if (is_command(argc, argv, "mcp", 1))
        return mcp_relay(argv[2]);
    if (is_command(argc, argv, "station", 2))
        return station_run((uint16_t)number(argv[2]), number(argv[3]));
    if (is_command(argc, argv, "approach", 0))
        return approach_relay();
    if (is_command(argc, argv, "probe", 2))
        return approach_probe(argv[2], (uint16_t)number(argv[3]));
    if (is_command(argc, argv, "porter", 0))
        return run_porter();
    if (is_command(argc, argv, "remove", 0))
        return station_remove();
    bool passes_fds = argc >= 3 && strcmp(argv[2], "pass") == 0;
    if (passes_fds || (argc >= 3 && strcmp(argv[2], "relay") == 0)) {
        if (strcmp(argv[1], "jail") == 0)
            return jail_start(argv[2], set_up_network);
        if (strcmp(argv[1], "serve") == 0)
            return serve(passes_fds, network_for(argv[3]));
    }
    fputs("Paddock's engine starts this program. The command to type is `paddock`.\n", stderr);
    return 2;
}
