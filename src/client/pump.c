#include "client/pump.h"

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

static void *run(void *data)
{
    Pump *pump = data;
    char chunk[64 << 10];
    for (ssize_t got; !pump->error && (got = read_some(pump, chunk, sizeof chunk)) > 0;)
        if (pump->sink)
            pump->sink(chunk, (size_t)got);
        else if (pump->to >= 0 && !io_write(pump->to, chunk, (size_t)got, &wait_forever))
            pump->error = errno;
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
