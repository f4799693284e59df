/* A SOCKS5 proxy on loopback, for a program of the host's that goes where somebody else says, as
 * git does for a team. It lets through any public host and the internal ones, by the decision that
 * a sandbox's connections get, and dials the address that it checked. */
#pragma once

#include "gateway/egress.h"

typedef struct Socks Socks;

/* Takes the rules, of which only `internal` need be set. */
Socks *socks_open(HostRules *rules, Route *route, GError **error);
/* Ends its connections. */
void socks_close(Socks *socks);

/* With a password, so that the machine's other users cannot go through it. */
const char *socks_url(const Socks *socks);

/* Fails, once, with the reason for which a connection has not been made. */
bool socks_check(Socks *socks, GError **error);
