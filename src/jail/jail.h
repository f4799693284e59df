/* Builds a native sandbox for the request on stdin (wire/jail_protocol.h), and leaves the guest
 * running in it as pid 1. This is the only code of Paddock's that holds capabilities. */
#pragma once

int jail_start(const char *carrier);
