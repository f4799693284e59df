/* As much of DNS as a resolver needs that knows only A records, and forwards nothing. */
#pragma once

#include "wire/bytes.h"

#define DNS_PORT 53

enum { DNS_A = 1, DNS_PTR = 12, DNS_AAAA = 28 };
typedef enum { DNS_OK = 0, DNS_FAILURE = 2, DNS_NO_SUCH_NAME = 3 } DnsVerdict;

typedef struct {
    /* With dots, and none at its end. A byte that could be misread as a separator is a '?'. */
    char name[256];
    uint16_t type;
    uint8_t echo[12 + 255 + 4]; /* The header and the question, as they came. */
    size_t echo_size;
} DnsQuery;

/* Fails for anything but a standard query with one question. */
bool dns_parse(Reader packet, DnsQuery *ret);
/* `address` is 0 for none, and is given only in answer to DNS_A. */
void dns_answer(const DnsQuery *query, DnsVerdict verdict, uint32_t address, Buffer *out);
