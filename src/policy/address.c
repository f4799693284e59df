#include "policy/address.h"

#include <arpa/inet.h>

typedef struct {
    guint8 prefix[16];
    unsigned bits;
    Zone zone;
} Range;

/* In both tables the first row that fits is the answer. */
static const Range ipv4_ranges[] = {
    {{169, 254}, 16, ZONE_METADATA},           /* Link-local, where most clouds put theirs. */
    {{100, 100, 100, 200}, 32, ZONE_METADATA}, /* Alibaba */
    {{168, 63, 129, 16}, 32, ZONE_METADATA},   /* Azure */
    {{192, 0, 0, 192}, 32, ZONE_METADATA},     /* Oracle */
    {{127}, 8, ZONE_LOOPBACK},
    {{0}, 8, ZONE_LOOPBACK}, /* Dialling 0.0.0.0 reaches this machine. */
    {{10}, 8, ZONE_PRIVATE},
    {{100, 64}, 10, ZONE_PRIVATE},
    {{172, 16}, 12, ZONE_PRIVATE},
    {{192, 0, 0}, 24, ZONE_PRIVATE},
    {{192, 168}, 16, ZONE_PRIVATE},
    {{198, 18}, 15, ZONE_PRIVATE},
    {{224}, 3, ZONE_PRIVATE}, /* Multicast, reserved and broadcast. */
    {{0}, 0, ZONE_PUBLIC},
};

static const Range ipv6_ranges[] = {
    {{0xfe, 0x80}, 10, ZONE_METADATA},
    {{0xfd, 0x00, 0x0e, 0xc2}, 32, ZONE_METADATA}, /* AWS */
    {{0xfd, 0x20, 0x00, 0xce}, 32, ZONE_METADATA}, /* Google */
    {{0xfd, 0x00, 0x00, 0xc1}, 32, ZONE_METADATA}, /* Oracle */
    {{0x20, 0x01, 0x00, 0x00}, 32, ZONE_PRIVATE},  /* Teredo */
    {{0x20}, 3, ZONE_PUBLIC},
    {{0}, 0, ZONE_PRIVATE},
};

/* Forms that carry an IPv4 address, and lead to it. The zone is the least that they count as. */
static const struct {
    Range range;
    size_t offset;
} carriers[] = {
    {{{[10] = 0xff, 0xff}, 96, ZONE_PUBLIC}, 12},             /* Mapped */
    {{{0}, 96, ZONE_PRIVATE}, 12},                            /* Compatible, with :: and ::1 */
    {{{[8] = 0xff, 0xff}, 96, ZONE_PRIVATE}, 12},             /* Translated */
    {{{0x00, 0x64, 0xff, 0x9b}, 96, ZONE_PUBLIC}, 12},        /* NAT64 */
    {{{0x00, 0x64, 0xff, 0x9b, 0, 1}, 48, ZONE_PRIVATE}, 12}, /* A site's own NAT64 */
    {{{0x20, 0x02}, 16, ZONE_PUBLIC}, 2},                     /* 6to4 */
};

static bool is_in(const guint8 *bytes, const Range *range)
{
    for (unsigned bit = 0; bit < range->bits; bit++)
        if ((bytes[bit / 8] ^ range->prefix[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static Zone look_up(const guint8 *bytes, const Range *range)
{
    while (!is_in(bytes, range))
        range++;
    return range->zone;
}

Zone address_zone(const Address *address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(carriers); i++)
        if (is_in(address->s6_addr, &carriers[i].range))
            return MAX(carriers[i].range.zone,
                       look_up(address->s6_addr + carriers[i].offset, ipv4_ranges));
    return look_up(address->s6_addr, ipv6_ranges);
}

Address address_from_ipv4(guint32 host_order)
{
    return (Address){.s6_addr32 = {0, 0, htonl(0xffff), htonl(host_order)}};
}

bool address_parse(const char *text, Address *ret)
{
    struct in_addr ipv4;
    /* inet_aton ignores whatever follows a space. */
    if (!strpbrk(text, " \t\r\n\v\f") && inet_aton(text, &ipv4)) {
        *ret = address_from_ipv4(ntohl(ipv4.s_addr));
        return true;
    }
    text += *text == '[';
    g_autofree char *bare = g_strndup(text, strcspn(text, "%]"));
    return inet_pton(AF_INET6, bare, ret) == 1;
}

char *address_text(const Address *address)
{
    char text[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(address))
        return g_strdup(inet_ntop(AF_INET, &address->s6_addr32[3], text, sizeof text));
    return g_strdup_printf("[%s]", inet_ntop(AF_INET6, address, text, sizeof text));
}
