/* IP addresses, and how far from the open internet each one is. */
#pragma once

#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>

/* An IPv4 address is kept in its mapped form, so that each address has one. */
typedef struct in6_addr Address;

/* In order: a rule that reaches one zone reaches those before it. None reaches the last. */
typedef enum { ZONE_PUBLIC, ZONE_PRIVATE, ZONE_LOOPBACK, ZONE_METADATA } Zone;

Address address_from_ipv4(guint32 host_order);
/* In any spelling that some resolver takes: 127.1, 0x7f000001, [::1]. */
bool address_parse(const char *text, Address *ret);
/* As a URL has it, so with brackets around IPv6. Free with g_free(). */
char *address_text(const Address *address);
Zone address_zone(const Address *address);
