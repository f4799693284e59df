/* A sandbox's network as the engine sets it up: presets, mirrors, and what a person has allowed. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"
#include "engine/journal.h"
#include "engine/outfit.h"
#include "gateway/egress.h"
#include "sandbox/sandbox.h"
#include "store/workspaces.h"

typedef struct {
    Egress *egress;
    GPtrArray *registries;
    char **trusted; /* As Mirrors has them. */
    GArray *ports;  /* Of guint16: those on the sandbox's loopback that lead out. */
} Network;

typedef struct {
    const Engine *engine;
    const Caller *caller;
    const WorkspaceRow *row;
    const json_t *choices;
    const json_t *image; /* Its description, or NULL. */
    bool is_builder;
    Journal *journal;
    const char *const *login_hosts; /* May be NULL. */
} NetworkSpec;

Network *network_new(const NetworkSpec *spec, Outfit *outfit, GError **error);
/* Ends its connections. */
void network_free(Network *network);
void network_open_ports(const Network *network, Sandbox *sandbox);
/* Takes `fd`. Does not block. */
void network_accept(Network *network, guint32 address, guint16 port, int fd, Workers *workers);
/* From now on, connections go by this caller's proxies. */
void network_follow(Network *network, const Caller *caller);

/* {presets, allow, services, image_mirrors, no_network}, as `status` shows it. */
json_t *network_describe(const json_t *choices, const Settings *settings);
