#include "engine/offer.h"

#include "wire/scope.h"

int offer_stream(const Caller *caller, StreamKind kind, const char *what, GError **error)
{
    auto_frame Frame offer = {0};
    auto_close int fd = -1;
    if (frame_add_stream(&offer, kind, &fd) && caller->send_streams(caller, &offer))
        return steal_fd(&fd);
    fail_errno(error, "cannot pass %s", what);
    return -1;
}
