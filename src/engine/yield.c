#include "engine/yield.h"

#include <time.h>

#include "engine/pause.h"
#include "engine/turn.h"

/* Nothing reports the end of a model call, or of a grace. */
#define LOOK_AGAIN_MS 200
#define LOCK_PATIENCE_SECONDS 1

typedef struct {
    Workspace *workspace;
    SeatState state;
} Yielding;

/* A check that no repair can follow has no use for the working sandbox. */
static bool is_wanted_by_turn(const Workspace *workspace)
{
    for (guint i = 0; i < workspace->turns->len; i++) {
        const Turn *turn = workspace->turns->pdata[i];
        if (turn->kind != TURN_VERIFY || turn->harness)
            return true;
    }
    return false;
}

/* The grace lets one command follow another without queueing again. Against the holder's own next
 * workspace it is only for a sandbox that still awaits what it was started for. */
static void judge(void *id, void *value, void *now)
{
    Workspace *workspace = value;
    Seat *seat = &workspace->place.seat;
    const Box *box = workspace->box;
    seat->willingness = YIELDS_TO_NOBODY;
    if (!box || seat->users || workspace->is_pausing)
        return;
    seat->idle_since = MAX(workspace->idle_since, gate_last_use(box->gate));
    gint64 idle_ms = *(gint64 *)now - seat->idle_since;
    bool is_quiet = idle_ms > 0 && !is_wanted_by_turn(workspace) && !workspace->term_due;
    if (workspace->frozen_since || (is_quiet && idle_ms >= workspace->engine->rooms->grace_ms))
        seat->willingness = YIELDS_TO_ALL;
    else if (is_quiet && box->was_used)
        seat->willingness = YIELDS_TO_HOLDER;
}

static void give_way(Workspace *workspace, SeatState state)
{
    if (!workspace->box)
        return;
    bool ends = state == SEAT_EMPTY;
    json_t *text = json_sprintf(
        "It was idle, and gave its place to work that was waiting. Its %s, and its files are kept.",
        ends ? "processes have ended" : "processes are frozen");
    workspace_log(workspace, "room.yielded", json_pack("{sb so}", "released", ends, "text", text));
    (ends ? pause_release : pause_freeze)(workspace);
}

/* A push or a fork can hold the lock for minutes. That is use too, and another workspace is asked.
 */
static void yield(void *data)
{
    g_autofree Yielding *yielding = data;
    g_autoptr(Workspace) workspace = yielding->workspace;
    Engine *engine = workspace->engine;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOCK_PATIENCE_SECONDS;
    bool is_free = pthread_mutex_timedlock(&workspace->lock, &deadline) == 0;
    if (is_free) {
        give_way(workspace, yielding->state);
        pthread_mutex_unlock(&workspace->lock);
    }
    LOCKED(&engine->lock);
    if (!is_free)
        workspace->idle_since = now_ms();
    workspace->is_pausing = false;
    queue_spare(engine->rooms->queues[ROOM_WORK], &workspace->place.seat);
    flag_raise(engine->changed);
}

gint64 yield_tend(Engine *engine)
{
    LOCKED(&engine->lock);
    Queue *queue = engine->rooms->queues[ROOM_WORK];
    if (!queue->tickets.length)
        return NO_DEADLINE;
    gint64 now = now_ms();
    g_hash_table_foreach(engine->workspaces, judge, &now);
    SeatState state;
    Seat *seat = queue_choose_yielder(queue, &state);
    if (seat) {
        Workspace *workspace =
            g_hash_table_lookup(engine->workspaces, place_of(seat)->workspace_id);
        workspace->is_pausing = true;
        workers_start(&engine->background, yield,
                      g_memdup2(&(Yielding){workspace_ref(workspace), state}, sizeof(Yielding)));
    }
    return now + LOOK_AGAIN_MS;
}
