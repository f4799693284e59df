#include "guest/guest.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "guest/dial.h"
#include "guest/files.h"
#include "guest/freeze.h"
#include "guest/identity.h"
#include "guest/lift.h"
#include "guest/limits.h"
#include "guest/lookups.h"
#include "guest/ports.h"
#include "guest/processes.h"
#include "guest/renames.h"
#include "wire/guest_protocol.h"
#include "wire/link.h"

typedef struct {
    Loop *loop;
    Link *link;
    int ended; /* The errno with which the link ended. */
} Guest;

static bool configure(Loop *loop, const Frame *request)
{
    Reader in = reader_of(&request->payload);
    GuestLimits limits;
    uint32_t is_overlay;
    if (!take_u32(&in, &limits.cpus) || !take_u32(&in, &limits.first_cpu) ||
        !take_u32(&in, &limits.processes) || !take_u64(&in, &limits.memory) ||
        !take_u32(&in, &is_overlay))
        return false;
    /* This fails under another such watcher. Programs then get EXDEV, and `doctor` says so. */
    if (is_overlay)
        renames_watch(loop);
    return limits_set(loop, &limits);
}

static bool answer(const Frame *request, uint32_t number)
{
    if (request->stream_count)
        frame_send_u32(request->streams[0].fd, request->type, number, &wait_forever);
    return true;
}

static bool on_message(void *data, Frame *message)
{
    const Guest *guest = data;
    switch (message->type) {
    case GUEST_LISTEN:
        return ports_listen(guest->loop, guest->link, message);
    case GUEST_PORTS:
        return dial_list_ports(message);
    case GUEST_DIAL:
        return dial_serve(message);
    case GUEST_SPAWN:
        return processes_spawn(guest->loop, message);
    case GUEST_CONFIGURE:
        return configure(guest->loop, message);
    case GUEST_KILL_ALL:
        identity_end_all();
        lift_recover();
        return true;
    case GUEST_FREEZE:
        return answer(message, freeze_all());
    case GUEST_THAW:
        freeze_lift();
        return true;
    case GUEST_COUNT_KILLS:
        return answer(message, limits_kills());
    default:
        return files_serve(message);
    }
}

static void on_end(void *data, int code)
{
    ((Guest *)data)->ended = code;
}

int guest_serve(int in, int out, bool passes_fds, NetworkMode network)
{
    /* Workloads share our uid. This keeps them from our memory and our descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return 1;
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    /* In place, a guest that crashed has left its workload behind. */
    identity_end_all();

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

    if (network != NETWORK_NONE && !lookups_serve(guest.loop, guest.link, network))
        return 1;
    Frame ready = {.type = GUEST_READY};
    put_u32(&ready.payload, GUEST_PROTOCOL);
    put_u32(&ready.payload, network == NETWORK_DIVERTED);
    link_send(guest.link, &ready);
    while (!guest.ended) {
        LoopBatch batch;
        loop_wait(guest.loop, -1, &batch);
        loop_dispatch(guest.loop, &batch);
    }
    identity_end_all();
    return guest.ended == EPIPE || guest.ended == ECONNRESET ? 0 : 1;
}
