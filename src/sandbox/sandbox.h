/* A live sandbox: a provider's machine, and the link to its guest. The guest is taken to be
 * hostile. Any thread may make requests; once the sandbox has ended, their streams just close. */
#pragma once

#include "provider/provider.h"
#include "sandbox/hub.h"
#include "wire/guest_protocol.h"

typedef struct Sandbox Sandbox;

/* These run on the hub's thread, so they must not block or call into the sandbox. */
typedef struct {
    /* Takes `fd`, a connection to that address and port inside. */
    void (*on_connection)(void *data, uint32_t address, uint16_t port, int fd);
    /* Takes `fd`, on which a LOOKUP_ANSWER is awaited. */
    void (*on_lookup)(void *data, const char *name, bool is_noted, int fd);
    /* The guest has gone or has broken the protocol, and the machine has been killed. */
    void (*on_lost)(void *data);
    void *data;
} SandboxHooks;

Sandbox *sandbox_start(Hub *hub, const Provider *provider, const MachineSpec *spec,
                       const SandboxHooks *hooks, const Wait *wait, GError **error);

/* Ends its processes without waiting for them. No hook is called afterwards. */
void sandbox_kill(Sandbox *sandbox);

/* Kills it, and returns when its files are no longer in use. */
void sandbox_free(Sandbox *sandbox);

bool sandbox_is_alive(Sandbox *sandbox);
Machine *sandbox_machine(const Sandbox *sandbox);

static inline bool sandbox_is_remote(const Sandbox *sandbox)
{
    return sandbox_machine(sandbox)->provider->driver != NULL;
}

void sandbox_listen(Sandbox *sandbox, uint32_t port);

/* When its guest was last seen to send much, on the clock of now_ms(). Only a relay sees that. */
gint64 sandbox_busy_at(Sandbox *sandbox);

/* Attaches a duplex stream, which ends with the sandbox whatever the guest does with its end. */
bool sandbox_add_stream(Sandbox *sandbox, Frame *request, int *ret_near);
/* Empties `*request`. */
void sandbox_send(Sandbox *sandbox, Frame *request);

typedef void SandboxStirred(void *data);

/* Whether nothing can happen in it before the next request. If so, whoever sends that then calls
 * `stirred`, once. A NULL one takes that back. */
bool sandbox_is_still(Sandbox *sandbox, SandboxStirred *stirred, void *data);
