/* The server's side of SOCKS5 with a password, as RFC 1928 and 1929 have it. Nothing here dials. */
#pragma once

#include "policy/hosts.h"
#include "wire/io.h"

/* Logs the client in, and reads where it wants to go: a normal name, and a port. */
bool socks_read_request(int fd, const char *password, const Wait *wait, HostRule *ret);
bool socks_answer(int fd, bool is_granted, const Wait *wait);
