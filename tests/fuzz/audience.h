/* Takes a harness's events as the engine and a terminal do, and holds them to docs/events.md. */
#pragma once

#include "cli/transcript.h"
#include "fuzz.h"
#include "harness/harness.h"

typedef struct {
    Exchange exchange;
    json_t *open;     /* By id, how many items have started and not completed. */
    json_t *requests; /* The ids of those that await the person. */
    Transcript transcript;
} Audience;

Audience *audience_new(void);
void audience_free(Audience *audience);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Audience, audience_free)

void audience_assert_no_open_item(const Audience *audience);
