#include "repo/lock.h"

#include <sys/file.h>

#include "base/files.h"
#include "wire/scope.h"

#define RETRY_MS 5

int folder_lock(const char *path, const Wait *wait, GError **error)
{
    auto_close int fd = folder_open(path, error);
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        Wait pause = wait_within(wait, RETRY_MS);
        if (errno == EWOULDBLOCK)
            io_poll(NULL, 0, &pause);
        if (errno != ETIMEDOUT || wait_timeout(wait) == 0) {
            fail_errno(error, "waiting for %s", path);
            return -1;
        }
    }
    return steal_fd(&fd);
}
