#include "jail/check.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

void jail_fail(JailStage stage, const char *action, const char *subject)
{
    Frame frame = {.type = JAIL_FAILED};
    char what[1024];
    put_u32(&frame.payload, stage);
    put_u32(&frame.payload, (uint32_t)errno);
    snprintf(what, sizeof what, "%s %s", action, subject);
    put_string(&frame.payload, what);
    frame_send(STDOUT_FILENO, &frame, &wait_forever);
    _exit(EXIT_JAIL_FAILED);
}
