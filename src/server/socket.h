/* The door for clients on this machine: a unix socket, with a thread for each call. */
#pragma once

#include "engine/engine.h"

/* Further clients are told so at once. */
#define CLIENTS_MAX 2048

typedef struct {
    Engine *engine;
    int state, listener;
    Workers calls;

    pthread_mutex_t lock; /* Guards the rest. */
    GHashTable *clients;  /* Their descriptors. */
    gint64 last_left;
    gint64 linger_ms; /* By the settings at the latest call. */
} Door;

Door *door_open(Engine *engine, int state, GError **error);
void door_accept(Door *door);

/* When the engine may end if no client comes first. NO_DEADLINE while one is here. */
gint64 door_quiet_at(Door *door);

/* From now on a client starts a new engine, which waits for this one to end. */
void door_stop_listening(Door *door);

/* Cancels the calls that remain, and waits for them. */
void door_close(Door *door);
