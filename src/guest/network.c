#include "guest/network.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stddef.h>

/* After libc's headers, to which these defer. */
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

#include "guest/dns.h"
#include "guest/netlink.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

#define LOOPBACK_INDEX 1
#define CREATE (NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL)
#define TABLE "paddock"
#define CHAIN "outward"
#define NAT_PRIORITY (-100)

/* On lo, the whole prefix becomes local. getaddrinfo also wants to see an address other than
 * 127.0.0.1 before it will ask for any. */
static bool start_loopback(void)
{
    Netlink request = {0};
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    netlink_begin(&request, RTM_NEWLINK, NLM_F_ACK, &link, sizeof link);
    struct ifaddrmsg address = {AF_INET, SANDBOX_PREFIX_LENGTH, .ifa_index = LOOPBACK_INDEX};
    netlink_begin(&request, RTM_NEWADDR, CREATE, &address, sizeof address);
    netlink_put_be32(&request, IFA_LOCAL, SANDBOX_ADDRESS);
    return netlink_send(&request, NETLINK_ROUTE);
}

/* Connecting a datagram socket sends nothing. The address is one for documentation. */
static bool has_default_route(void)
{
    struct sockaddr_in far = {AF_INET, htons(1), {htonl(0xc0000201)}, {0}};
    auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&far, sizeof far) == 0;
}

/* So that a connection to a bare address gets as far as being refused with an event, and other UDP
 * is refused at once. */
static bool make_every_address_local(void)
{
    Netlink request = {0};
    struct rtmsg route = {
        .rtm_family = AF_INET,
        .rtm_table = RT_TABLE_LOCAL,
        .rtm_protocol = RTPROT_BOOT,
        .rtm_scope = RT_SCOPE_HOST,
        .rtm_type = RTN_LOCAL,
    };
    netlink_begin(&request, RTM_NEWROUTE, CREATE, &route, sizeof route);
    netlink_put(&request, RTA_OIF, &(int){LOOPBACK_INDEX}, sizeof(int));
    netlink_put_be32(&request, RTA_PREFSRC, SANDBOX_ADDRESS);
    return netlink_send(&request, NETLINK_ROUTE);
}

/* In a container the file is read-only, and the runtime has been asked to do this. */
static bool open_low_ports(void)
{
    auto_close int fd = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    return fd >= 0 ? write(fd, "0", 1) == 1 : errno == EROFS || errno == ENOENT;
}

static void begin_nft(Netlink *batch, uint16_t type, uint16_t flags)
{
    netlink_begin(batch, NFNL_SUBSYS_NFTABLES << 8 | type, flags,
                  &(struct nfgenmsg){.nfgen_family = NFPROTO_IPV4}, sizeof(struct nfgenmsg));
}

static void mark_batch(Netlink *batch, uint16_t type)
{
    netlink_begin(batch, type, 0, &(struct nfgenmsg){.res_id = htons(NFNL_SUBSYS_NFTABLES)},
                  sizeof(struct nfgenmsg));
}

/* `numbers` has pairs of attribute and value, and ends in 0. The attribute `constant`, if any, is
 * `value` as `size` bytes in network order. */
static void put_expression(Netlink *batch, const char *name, const uint32_t *numbers,
                           uint16_t constant, uint32_t value, uint32_t size)
{
    size_t element = netlink_open(batch, NFTA_LIST_ELEM);
    netlink_put_string(batch, NFTA_EXPR_NAME, name);
    size_t data = netlink_open(batch, NFTA_EXPR_DATA);
    for (; *numbers; numbers += 2)
        netlink_put_be32(batch, (uint16_t)numbers[0], numbers[1]);
    if (constant) {
        size_t opened = netlink_open(batch, constant);
        netlink_put(batch, NFTA_DATA_VALUE, &(uint32_t){htonl(value << (32 - 8 * size))}, size);
        netlink_close(batch, opened);
    }
    netlink_close(batch, data);
    netlink_close(batch, element);
}

#define NUMBERS(...) ((const uint32_t[]){__VA_ARGS__, 0})

typedef struct {
    uint32_t header, offset, size, comparison, value;
} Match;

#define IP(field) NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, field)
#define UDP(field) NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, field)
#define BOUND_FOR_ELSEWHERE                                                                        \
    {IP(daddr), 1, NFT_CMP_NEQ, IN_LOOPBACKNET},                                                   \
    {                                                                                              \
        IP(daddr), 4, NFT_CMP_NEQ, SANDBOX_ADDRESS                                                 \
    }

#define TCP_FLAGS NFT_PAYLOAD_TRANSPORT_HEADER, 13

/* Only a SYN, without and with ECN. A connection that is older than these rules, as a station's may
 * be, would otherwise be taken for a new one. */
static const Match diverted[][5] = {
    {BOUND_FOR_ELSEWHERE,
     {IP(protocol), 1, NFT_CMP_EQ, IPPROTO_TCP},
     {TCP_FLAGS, 1, NFT_CMP_EQ, 0x02}},
    {BOUND_FOR_ELSEWHERE,
     {IP(protocol), 1, NFT_CMP_EQ, IPPROTO_TCP},
     {TCP_FLAGS, 1, NFT_CMP_EQ, 0xc2}},
    {BOUND_FOR_ELSEWHERE,
     {IP(protocol), 1, NFT_CMP_EQ, IPPROTO_UDP},
     {UDP(dest), 2, NFT_CMP_EQ, DNS_PORT}},
};

static void put_rule(Netlink *batch, const Match *match)
{
    begin_nft(batch, NFT_MSG_NEWRULE, NLM_F_ACK | NLM_F_CREATE | NLM_F_APPEND);
    netlink_put_string(batch, NFTA_RULE_TABLE, TABLE);
    netlink_put_string(batch, NFTA_RULE_CHAIN, CHAIN);
    size_t list = netlink_open(batch, NFTA_RULE_EXPRESSIONS);
    for (; match->size; match++) {
        put_expression(batch, "payload",
                       NUMBERS(NFTA_PAYLOAD_DREG, NFT_REG_1, NFTA_PAYLOAD_BASE, match->header,
                               NFTA_PAYLOAD_OFFSET, match->offset, NFTA_PAYLOAD_LEN, match->size),
                       0, 0, 0);
        put_expression(batch, "cmp",
                       NUMBERS(NFTA_CMP_SREG, NFT_REG_1, NFTA_CMP_OP, match->comparison),
                       NFTA_CMP_DATA, match->value, match->size);
    }
    put_expression(batch, "immediate", NUMBERS(NFTA_IMMEDIATE_DREG, NFT_REG_1), NFTA_IMMEDIATE_DATA,
                   SANDBOX_PORT, 2);
    put_expression(batch, "redir", NUMBERS(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1), 0, 0, 0);
    netlink_close(batch, list);
}

/* In nft's words: chain outward { type nat hook output priority -100; MATCH redirect to :61999 } */
static bool divert(void)
{
    Netlink batch = {0};
    mark_batch(&batch, NFNL_MSG_BATCH_BEGIN);
    begin_nft(&batch, NFT_MSG_NEWTABLE, CREATE);
    netlink_put_string(&batch, NFTA_TABLE_NAME, TABLE);

    begin_nft(&batch, NFT_MSG_NEWCHAIN, CREATE);
    netlink_put_string(&batch, NFTA_CHAIN_TABLE, TABLE);
    netlink_put_string(&batch, NFTA_CHAIN_NAME, CHAIN);
    netlink_put_string(&batch, NFTA_CHAIN_TYPE, "nat");
    size_t hook = netlink_open(&batch, NFTA_CHAIN_HOOK);
    netlink_put_be32(&batch, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_put_be32(&batch, NFTA_HOOK_PRIORITY, (uint32_t)NAT_PRIORITY);
    netlink_close(&batch, hook);

    for (size_t i = 0; i < COUNT(diverted); i++)
        put_rule(&batch, diverted[i]);
    mark_batch(&batch, NFNL_MSG_BATCH_END);
    return netlink_send(&batch, NETLINK_NETFILTER);
}

NetworkMode network_set_up(bool may_divert)
{
    if (!start_loopback() || !open_low_ports())
        return NETWORK_NONE;
    if (!may_divert || !divert())
        return NETWORK_LISTENING;
    return has_default_route() || make_every_address_local() ? NETWORK_DIVERTED : NETWORK_NONE;
}
