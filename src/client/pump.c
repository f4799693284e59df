#include "client/pump.h"

#include <sys/stat.h>

#include "wire/bulk.h"
#include "wire/io.h"
#include "wire/scope.h"

#define BACKGROUND_PAUSE_US 50000

static ssize_t read_some(const Pump *pump, char *chunk, size_t size)
{
    ssize_t got;
    while ((got = io_read(pump->from, chunk, size, &wait_forever)) < 0 && pump->is_patient &&
           errno == EIO && tcgetpgrp(pump->from) > 0)
        usleep(BACKGROUND_PAUSE_US);
    return got;
}

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* Returns false if it stopped at that many bytes, with more to come. */
static bool copy(Pump *pump, uint64_t most)
{
    char chunk[64 << 10];
    for (uint64_t total = 0; total < most && !pump->error;) {
        ssize_t got = read_some(pump, chunk, sizeof chunk);
        if (got <= 0)
            return true;
        total += (size_t)got;
        if (pump->sink)
            pump->sink(chunk, (size_t)got);
        else if (pump->to >= 0 && !io_write(pump->to, chunk, (size_t)got, &wait_forever))
            pump->error = errno;
    }
    return pump->error;
}

/* The end is told by polling. Splice would report a broken pipe even with nothing left to write. */
static void splice_rest(Pump *pump)
{
    struct pollfd from = {pump->from, POLLIN, 0};
    bulk_widen(pump->to);
    while (!pump->error && io_poll(&from, 1, &wait_forever) && from.revents & POLLIN)
        if (splice(pump->from, NULL, pump->to, NULL, BULK_PIPE_BYTES, 0) < 0 && errno != EINTR &&
            (errno != EAGAIN || !io_wait(pump->to, POLLOUT, &wait_forever)))
            pump->error = errno;
}

static void *run(void *data)
{
    Pump *pump = data;
    /* Into a file, splice refuses O_APPEND, and races with other writers for the offset. */
    if (!copy(pump, is_pipe(pump->from) && is_pipe(pump->to) ? BULK_AFTER : UINT64_MAX))
        splice_rest(pump);
    close(pump->own);
    return NULL;
}

static bool start(Pump *pump)
{
    errno = pthread_create(&pump->thread, NULL, run, pump);
    pump->is_running = errno == 0;
    return pump->is_running;
}

bool pump_start(Pump *pump, int from, int to, int own)
{
    *pump = (Pump){.from = from, .to = to, .own = own};
    return start(pump);
}

bool pump_start_keyboard(Pump *pump, int to)
{
    *pump = (Pump){.from = STDIN_FILENO, .to = to, .own = to, .is_patient = true};
    return start(pump);
}

bool pump_start_with(Pump *pump, int from, PumpSink *sink)
{
    *pump = (Pump){.from = from, .to = -1, .own = from, .sink = sink};
    return start(pump);
}

void pump_join(Pump *pump, bool briefly)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    if (pump->is_running && pthread_timedjoin_np(pump->thread, NULL, briefly ? &limit : NULL) == 0)
        pump->is_running = false;
    pump_leave(pump);
}

void pump_leave(Pump *pump)
{
    if (pump->is_running)
        pthread_detach(pump->thread);
    pump->is_running = false;
}
