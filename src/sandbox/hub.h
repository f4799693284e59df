/* The one thread that watches every sandbox's link. An idle sandbox costs it nothing. */
#pragma once

#include "base/error.h"
#include "base/threads.h"
#include "wire/loop.h"

typedef struct {
    /* Guards the loop and every link on it. It is held while their callbacks run. */
    pthread_mutex_t lock;
    Loop *loop;

    Workers thread;
    int stop;
    bool stopped;
} Hub;

Hub *hub_new(GError **error);
void hub_free(Hub *hub);
