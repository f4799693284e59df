#include "sandbox/dial.h"

#include "wire/scope.h"

#define LISTING_MS 5000

GArray *sandbox_list_ports(Sandbox *sandbox, const Wait *wait)
{
    GArray *ports = g_array_new(FALSE, FALSE, sizeof(guint16));
    auto_frame Frame request = {.type = GUEST_PORTS}, answer = {0};
    auto_close int fd = -1;
    if (!sandbox_add_stream(sandbox, &request, &fd))
        return ports;
    sandbox_send(sandbox, &request);
    Wait limit = wait_within(wait, LISTING_MS);
    if (!frame_receive(fd, LISTENERS_MAX * sizeof(uint32_t), &limit, &answer))
        return ports;
    Reader in = reader_of(&answer.payload);
    for (uint32_t port; take_u32(&in, &port);)
        g_array_append_vals(ports, &(guint16){(guint16)port}, 1);
    return ports;
}

int sandbox_dial(Sandbox *sandbox, guint16 port)
{
    auto_frame Frame request = {.type = GUEST_DIAL};
    int fd = -1;
    put_u32(&request.payload, port);
    if (sandbox_add_stream(sandbox, &request, &fd))
        sandbox_send(sandbox, &request);
    return fd;
}
