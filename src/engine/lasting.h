/* A process that outlasts the call that started it.
 *
 * Its feed's `about` is {id, pid, tag, argv, env, cwd, terminal}. Its events are "process.output",
 * with `stream` and `data_b64`, and its result is {exit_status, timed_out, signal}. */
#pragma once

#include "engine/command.h"
#include "engine/feed.h"

typedef struct {
    Command command;
    const char *folder;
    const char *tag; /* May be NULL. */
    bool takes_input;
} LastingSpec;

/* With `ret_follower`, that is joined before any output. */
Feed *lasting_start(const Lease *lease, const Caller *caller, const LastingSpec *spec,
                    Follower **ret_follower, GError **error);

/* Returns once it has all been taken. */
bool lasting_type(Feed *feed, const void *bytes, size_t size, bool closes, const Wait *wait,
                  GError **error);
/* After SIGKILL it waits a little for the end, so that the process is not listed again. */
void lasting_signal(Feed *feed, int number, const Wait *wait);
bool lasting_resize(Feed *feed, uint32_t window, GError **error);
