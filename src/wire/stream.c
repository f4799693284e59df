#include "wire/stream.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "wire/io.h"
#include "wire/scope.h"

bool stream_open(StreamKind kind, int *ret_near, Stream *ret_far)
{
    int ends[2];
    if (kind == STREAM_DUPLEX ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                              : pipe2(ends, O_CLOEXEC))
        return false;
    auto_close int near = ends[kind == STREAM_READ];
    auto_close int far = ends[kind != STREAM_READ];

    /* Opening /dev/stdin checks the pipe's mode, and the receiver may have another uid. */
    if (!io_set_nonblocking(near) || (kind == STREAM_READ && fchmod(far, 0644) < 0))
        return false;
    *ret_near = steal_fd(&near);
    *ret_far = (Stream){kind, steal_fd(&far)};
    return true;
}
