#include "engine/rooms.h"

#include <unistd.h>

#include "engine/room.h"
#include "store/workspaces.h"

/* This machine's memory does not bound those on others, but somebody pays for each. */
#define ELSEWHERE 32

/* Where the settings leave it to the machine. Few sandboxes use all the memory that they may. */
#define WORK_PLACES_LEAST 4
#define OTHER_PLACES_LEAST 2
#define OTHER_PLACES_SHARE 2

typedef struct {
    const char *name;
    guint person, team, workspaces;
} Preset;

static const Preset presets[] = {
    {"open", 0, 0, 1000},
    {"small", 1, 2, 100},
};

static void wake(Ticket *ticket)
{
    flag_raise(((Waiter *)ticket)->woken);
}

Rooms *rooms_new(void)
{
    Rooms *rooms = g_new0(Rooms, 1);
    for (RoomKind kind = 0; kind < ROOM_KINDS; kind++)
        rooms->queues[kind] = queue_new(wake);
    rooms->memory = (guint64)sysconf(_SC_PHYS_PAGES) * (guint64)sysconf(_SC_PAGESIZE);
    return rooms;
}

void rooms_free(Rooms *rooms)
{
    for (RoomKind kind = 0; kind < ROOM_KINDS; kind++)
        queue_free(rooms->queues[kind]);
    g_free(rooms);
}

static const Preset *find_preset(const char *name)
{
    const Preset *preset = presets;
    while (preset < presets + G_N_ELEMENTS(presets) - 1 && !g_str_equal(preset->name, name))
        preset++;
    return preset;
}

static guint given_or(guint given, guint otherwise)
{
    return given ? given : otherwise;
}

static QueueLimits limits_of(const Rooms *rooms, RoomKind kind, const Settings *settings)
{
    const RoomSettings *set = &settings->room;
    const Preset *preset = find_preset(set->preset);
    const guint sizes[] = {[ROOM_WORK] = set->sandboxes,
                           [ROOM_BUILD] = set->builds,
                           [ROOM_CHECK] = set->checks,
                           [ROOM_PREVIEW] = set->previews};
    const Provider *provider = provider_find(settings->provider, NULL);
    guint fit = provider && !provider->is_on_this_machine
                    ? ELSEWHERE
                    : (guint)(rooms->memory / settings->limits.memory);
    guint usual = kind == ROOM_WORK ? MAX(fit, WORK_PLACES_LEAST)
                                    : MAX(fit / OTHER_PLACES_SHARE, OTHER_PLACES_LEAST);
    /* A person has one preview, and their next ends it rather than waits for it. */
    bool has_shares = kind != ROOM_PREVIEW;
    return (QueueLimits){
        .machine = given_or(sizes[kind], usual),
        .team = has_shares ? given_or(set->team, preset->team) : 0,
        .person = has_shares ? given_or(set->person, preset->person) : 0,
        .waiting = set->waiting,
        .binds_operator = sizes[kind] > 0,
    };
}

void rooms_configure(Engine *engine, const Settings *settings)
{
    Rooms *rooms = engine->rooms;
    LOCKED(&engine->lock);
    rooms->grace_ms = settings->room.grace_seconds * (gint64)1000;
    rooms->workspaces_max =
        given_or(settings->room.workspaces, find_preset(settings->room.preset)->workspaces);
    for (RoomKind kind = 0; kind < ROOM_KINDS; kind++) {
        QueueLimits limits = limits_of(rooms, kind, settings);
        queue_set_limits(rooms->queues[kind], &limits);
    }
}

bool rooms_check_workspaces(Engine *engine, const char *team_id, const char *person_id,
                            GError **error)
{
    if (g_str_equal(person_id, engine->local_person_id))
        return true;
    gint64 count = store_count_team_workspaces(engine->store, team_id, engine->local_person_id);
    LOCKED(&engine->lock);
    return count < engine->rooms->workspaces_max ||
           fail(error, ERROR_TOO_MANY,
                "your team has %ld workspaces, and may have %u. Remove one with `paddock rm`, or "
                "have the operator raise `workspaces` under [room]",
                count, engine->rooms->workspaces_max);
}
