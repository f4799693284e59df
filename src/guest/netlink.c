#include "guest/netlink.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "wire/scope.h"

static void append(Netlink *request, const void *data, size_t size)
{
    put_bytes(&request->bytes, data, size);
    put_bytes(&request->bytes, "\0\0\0", NLA_ALIGN(size) - size);
    uint32_t length = (uint32_t)(request->bytes.size - request->message);
    memcpy(request->bytes.data + request->message, &length, sizeof length);
}

void netlink_begin(Netlink *request, uint16_t type, uint16_t flags, const void *header, size_t size)
{
    struct nlmsghdr start = {.nlmsg_type = type, .nlmsg_flags = flags | NLM_F_REQUEST};
    request->message = request->bytes.size;
    request->acknowledgements += (flags & NLM_F_ACK) != 0;
    append(request, &start, sizeof start);
    append(request, header, size);
}

void netlink_put(Netlink *request, uint16_t type, const void *data, size_t size)
{
    append(request, &(struct nlattr){(uint16_t)(NLA_HDRLEN + size), type}, NLA_HDRLEN);
    append(request, data, size);
}

void netlink_put_be32(Netlink *request, uint16_t type, uint32_t value)
{
    netlink_put(request, type, &(uint32_t){htonl(value)}, sizeof value);
}

void netlink_put_string(Netlink *request, uint16_t type, const char *text)
{
    netlink_put(request, type, text, strlen(text) + 1);
}

size_t netlink_open(Netlink *request, uint16_t type)
{
    size_t opened = request->bytes.size;
    netlink_put(request, type | NLA_F_NESTED, NULL, 0);
    return opened;
}

void netlink_close(Netlink *request, size_t opened)
{
    uint16_t length = (uint16_t)(request->bytes.size - opened);
    memcpy(request->bytes.data + opened, &length, sizeof length);
}

bool netlink_send(Netlink *request, int protocol)
{
    auto_buffer Buffer bytes = request->bytes;
    auto_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
    if (fd < 0 || send(fd, bytes.data, bytes.size, 0) < 0)
        return false;
    /* The kernel has answered by the time that send returns. */
    for (unsigned i = 0; i < request->acknowledgements; i++) {
        struct {
            struct nlmsghdr header;
            struct nlmsgerr verdict;
        } reply;
        if (recv(fd, &reply, sizeof reply, 0) < 0)
            return false;
        if (reply.verdict.error && reply.verdict.error != -EEXIST)
            return refuse(-reply.verdict.error);
    }
    return true;
}
