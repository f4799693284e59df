/* Reads the server's name out of the first thing that a TLS client says. */
#pragma once

#include "policy/hosts.h"
#include "wire/bytes.h"

typedef enum { HELLO_INCOMPLETE, HELLO_NAMED, HELLO_UNFIT } HelloState;

/* HELLO_UNFIT is what is not TLS, or does not have exactly one well-formed name. */
HelloState tls_hello_name(Reader received, char ret_name[HOST_SIZE]);
