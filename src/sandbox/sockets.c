#include "sandbox/sockets.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "wire/scope.h"

#define REVIEW_MIN 16
/* What serving a connection may yet open. */
#define DESCRIPTORS_FOR_EACH 8

typedef struct {
    int fd;
    guint64 cookie;
} Known;

static guint64 cookie_of(int fd)
{
    guint64 cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

static void forget_closed(Sockets *sockets)
{
    for (guint i = sockets->known->len; i-- > 0;) {
        Known known = g_array_index(sockets->known, Known, i);
        if (cookie_of(known.fd) != known.cookie)
            g_array_remove_index_fast(sockets->known, i);
    }
    sockets->review_at = 2 * sockets->known->len + REVIEW_MIN;
}

Sockets sockets_new(void)
{
    return (Sockets){g_array_new(FALSE, FALSE, sizeof(Known)), REVIEW_MIN};
}

void sockets_clear(Sockets *sockets)
{
    g_clear_pointer(&sockets->known, g_array_unref);
}

void sockets_add(Sockets *sockets, int fd)
{
    if (sockets->known->len >= sockets->review_at)
        forget_closed(sockets);
    g_array_append_vals(sockets->known, &(Known){fd, cookie_of(fd)}, 1);
}

/* A new descriptor has the lowest free number, so at least that many are in use. */
static bool has_room(const Sockets *sockets, int fd)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (rlim_t)fd + (rlim_t)sockets->known->len * DESCRIPTORS_FOR_EACH <
           descriptors.rlim_cur / 4 * 3;
}

bool sockets_admit(Sockets *sockets, int fd)
{
    if (!has_room(sockets, fd))
        forget_closed(sockets);
    if (!has_room(sockets, fd))
        return false;
    sockets_add(sockets, fd);
    return true;
}

void sockets_shut_down(Sockets *sockets)
{
    forget_closed(sockets);
    for (guint i = 0; i < sockets->known->len; i++) {
        Known known = g_array_index(sockets->known, Known, i);
        /* Its number may pass to another at any moment, and a copy cannot. */
        auto_close int copy = fcntl(known.fd, F_DUPFD_CLOEXEC, 0);
        if (cookie_of(copy) == known.cookie)
            shutdown(copy, SHUT_RDWR);
    }
    g_array_set_size(sockets->known, 0);
}
