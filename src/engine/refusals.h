/* Puts a lookup or a connection that did not go through into words, with what would cure it. */
#pragma once

#include "engine/journal.h"
#include "gateway/egress.h"

typedef struct {
    char *workspace_name; /* NULL for a throw-away. */
    bool is_sealed;       /* By its policy, so that nothing can be allowed. */
} Asker;

void refusal_note(Journal *journal, const Asker *asker, const Incident *incident);
