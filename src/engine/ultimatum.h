/* For whoever waits for work to stop. Some of that cannot be cancelled, such as a turn's last keep,
 * and a guest can draw it out. So while an ultimatum stands, a sandbox that is slow to let go is
 * killed. Its files stay, and a turn's mark lets a later keep have its work, as after a crash. */
#pragma once

#include "engine/workspace.h"

typedef struct Ultimatum Ultimatum;

Ultimatum *ultimatum_for(Workspace *workspace);
/* For each workspace that still has a turn; for each that is still in any use. */
Ultimatum *ultimatum_for_turns(Engine *engine);
Ultimatum *ultimatum_for_users(Engine *engine);

void ultimatum_free(Ultimatum *ultimatum);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ultimatum, ultimatum_free)

/* It stands to the end of the enclosing scope. */
#define ULTIMATUM(given) G_GNUC_UNUSED g_autoptr(Ultimatum) ultimatum_ = (given)
