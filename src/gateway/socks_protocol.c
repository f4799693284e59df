#include "gateway/socks_protocol.h"

#include <arpa/inet.h>

#define FIELD_SIZE 256

enum { VERSION = 5, LOGIN_VERSION = 1, BY_PASSWORD = 2, CONNECT = 1 };
enum { AS_IPV4 = 1, AS_NAME = 3, AS_IPV6 = 4 };
enum { GRANTED = 0, NOT_ALLOWED = 2 };

static bool read_exactly(int fd, void *data, size_t size, const Wait *wait)
{
    for (ssize_t got; size; data = (char *)data + got, size -= (size_t)got)
        if ((got = io_read(fd, data, size, wait)) <= 0)
            return false;
    return true;
}

/* A byte of length, and that many more. */
static bool read_field(int fd, char ret[FIELD_SIZE], const Wait *wait)
{
    guint8 size;
    memset(ret, 0, FIELD_SIZE);
    return read_exactly(fd, &size, 1, wait) && read_exactly(fd, ret, size, wait);
}

static bool expect(int fd, guint8 expected, const Wait *wait)
{
    guint8 byte;
    return read_exactly(fd, &byte, 1, wait) && byte == expected;
}

static bool log_in(int fd, const char *expected, const Wait *wait)
{
    char ignored[FIELD_SIZE], password[FIELD_SIZE];
    return expect(fd, VERSION, wait) && read_field(fd, ignored, wait) &&
           io_write(fd, (guint8[]){VERSION, BY_PASSWORD}, 2, wait) &&
           expect(fd, LOGIN_VERSION, wait) && read_field(fd, ignored, wait) &&
           read_field(fd, password, wait) && g_str_equal(password, expected) &&
           io_write(fd, (guint8[]){LOGIN_VERSION, GRANTED}, 2, wait);
}

static bool read_host(int fd, char ret[FIELD_SIZE], const Wait *wait)
{
    guint8 form, address[sizeof(struct in6_addr)];
    if (!read_exactly(fd, &form, 1, wait))
        return false;
    if (form == AS_NAME)
        return read_field(fd, ret, wait);
    return (form == AS_IPV4 || form == AS_IPV6) &&
           read_exactly(fd, address, form == AS_IPV4 ? sizeof(in_addr_t) : sizeof address, wait) &&
           inet_ntop(form == AS_IPV4 ? AF_INET : AF_INET6, address, ret, FIELD_SIZE);
}

static bool read_goal(int fd, HostRule *ret, const Wait *wait)
{
    char host[FIELD_SIZE];
    guint16 port;
    if (!expect(fd, VERSION, wait) || !expect(fd, CONNECT, wait) || !expect(fd, 0, wait) ||
        !read_host(fd, host, wait) || !read_exactly(fd, &port, sizeof port, wait))
        return false;
    *ret = (HostRule){.port = ntohs(port)};
    return ret->port != ANY_PORT && host_normalize(host, ret->name);
}

bool socks_read_request(int fd, const char *password, const Wait *wait, HostRule *ret)
{
    return log_in(fd, password, wait) && read_goal(fd, ret, wait);
}

bool socks_answer(int fd, bool is_granted, const Wait *wait)
{
    const guint8 answer[10] = {VERSION, is_granted ? GRANTED : NOT_ALLOWED, 0, AS_IPV4};
    return io_write(fd, answer, sizeof answer, wait);
}
