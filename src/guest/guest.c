#include "guest/guest.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "guest/files.h"
#include "guest/ports.h"
#include "guest/processes.h"
#include "wire/guest_protocol.h"
#include "wire/link.h"
#include "wire/scope.h"

typedef struct {
    Loop *loop;
    Link *link;
    int ended; /* The errno with which the link ended. */
} Guest;

static bool on_message(void *data, Frame *message)
{
    const Guest *guest = data;
    switch (message->type) {
    case GUEST_LISTEN:
        return ports_listen(guest->loop, guest->link, message);
    case GUEST_SPAWN:
        return processes_spawn(guest->loop, message);
    default:
        return files_serve(message);
    }
}

static void on_end(void *data, int code)
{
    ((Guest *)data)->ended = code;
}

int guest_serve(int in, int out, bool passes_fds)
{
    /* Workloads share our uid. This keeps them from our memory and our descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return 1;
    signal(SIGPIPE, SIG_IGN);
    umask(022);

    /* Static, because what hangs off the loop is in use until the process exits. */
    static Guest guest;
    guest.loop = loop_new();
    if (!guest.loop || !processes_watch(guest.loop))
        return 1;
    guest.link = link_new(guest.loop, &(LinkOptions){
                                          .in = in,
                                          .out = out,
                                          .passes_fds = passes_fds,
                                          .is_guest = true,
                                          .payload_max = GUEST_REQUEST_MAX,
                                          .on_message = on_message,
                                          .on_end = on_end,
                                          .data = &guest,
                                      });

    Frame ready = {.type = GUEST_READY};
    put_u32(&ready.payload, GUEST_PROTOCOL);
    link_send(guest.link, &ready);
    while (!guest.ended) {
        LoopBatch batch;
        loop_wait(guest.loop, -1, &batch);
        loop_dispatch(guest.loop, &batch);
    }
    return guest.ended == EPIPE || guest.ended == ECONNRESET ? 0 : 1;
}
