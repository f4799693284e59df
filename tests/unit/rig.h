/* A provider for tests, whose guest is a function in a child process. It isolates nothing. */
#pragma once

#include "sandbox/sandbox.h"

/* `in` and `out` are the link. */
typedef void GuestMain(int in, int out);

typedef struct {
    Hub *hub;
    Sandbox *sandbox;
    int lost;       /* A flag. */
    int connected;  /* A flag. */
    int connection; /* The latest. */
    Wait wait;
} Rig;

Rig *rig_new(GuestMain *guest, bool passes_fds);
void rig_free(Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)
