/* Scope-owned resources, for code that has no GLib. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Cleanups run between a failing call and the caller who reads errno, so they preserve it. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void close_dir(DIR **dir)
{
    int saved = errno;
    if (*dir)
        closedir(*dir);
    errno = saved;
}

static inline void free_pointer(void *address)
{
    free(*(void **)address);
}

#define auto_close __attribute__((cleanup(close_fd)))
#define auto_closedir __attribute__((cleanup(close_dir)))
#define auto_free __attribute__((cleanup(free_pointer)))

static inline int steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

/* Running out of memory aborts, here as in GLib. */
static inline void *must(void *allocation)
{
    if (!allocation)
        abort();
    return allocation;
}

/* Code in wire/, guest/ and jail/ fails by returning false with errno set. */
static inline _Bool refuse(int code)
{
    errno = code;
    return 0;
}
