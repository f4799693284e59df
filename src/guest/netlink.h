/* Netlink requests, which the guest writes by hand because it links only libc. */
#pragma once

#include "wire/bytes.h"

typedef struct {
    Buffer bytes;
    size_t message; /* Where the latest begins. */
    unsigned acknowledgements;
} Netlink;

/* Begins a message, with its family's fixed header. */
void netlink_begin(Netlink *request, uint16_t type, uint16_t flags, const void *header,
                   size_t size);
void netlink_put(Netlink *request, uint16_t type, const void *data, size_t size);
void netlink_put_be32(Netlink *request, uint16_t type, uint32_t value);
void netlink_put_string(Netlink *request, uint16_t type, const char *text);

/* What is put between these two is nested in one attribute. */
size_t netlink_open(Netlink *request, uint16_t type);
void netlink_close(Netlink *request, size_t opened);

/* Sends and frees the messages. Fails as the first of them does, unless that is with EEXIST. */
bool netlink_send(Netlink *request, int protocol);
