#include "engine/room.h"

#include <signal.h>
#include <unistd.h>

#include "engine/room_report.h"
#include "engine/states.h"
#include "store/events.h"
#include "wire/scope.h"

/* A wait that is only for a sandbox to end or to freeze is over before anybody is told of it. */
#define QUIET_MS 300
#define RETELL_MS 1000

static Queue *queue_of(const Place *place)
{
    return place->engine->rooms->queues[place->kind];
}

/* Takes `details`. */
static void log_event(const Place *place, const char *kind, json_t *details)
{
    g_autoptr(json_t) message = event_status_message(kind, details);
    if (place->workspace_id)
        events_append(place->engine->store, place->workspace_id, EVENT_STATUS, place->workspace_id,
                      g_steal_pointer(&message), NULL);
}

/* Where it stands, or NULL once its wait is over. */
static json_t *look(Waiter *waiter, bool announces)
{
    LOCKED(&place_of(waiter->ticket.seat)->engine->lock);
    if (waiter->ticket.is_served || waiter->was_cancelled)
        return NULL;
    waiter->was_announced |= announces;
    return room_describe_waiter(waiter);
}

/* A window that changes its size is no reason. */
static bool gives_up(const Caller *caller)
{
    return wait_timeout(&caller->wait) == 0 ||
           (flag_is_raised(caller->wait.cancel_fd) &&
            (caller != caller->original || caller->take_signal(caller) != SIGWINCH));
}

/* Returns false if it ended because the caller or the engine wants no more of it. */
static bool wait_in_line(Waiter *waiter, const Caller *caller)
{
    const Place *place = place_of(waiter->ticket.seat);
    g_autoptr(json_t) told = NULL;
    for (gint64 due = waiter->since + QUIET_MS;;) {
        struct pollfd fds[] = {{waiter->woken, POLLIN, 0}, {place->engine->stop, POLLIN, 0}};
        io_poll(fds, COUNT(fds), &(Wait){MIN(due, caller->wait.deadline), caller->wait.cancel_fd});
        if (flag_is_raised(place->engine->stop) || gives_up(caller))
            return false;
        bool is_due = now_ms() >= due;
        g_autoptr(json_t) standing = look(waiter, is_due);
        if (!standing)
            return true;
        if (is_due && !json_equal(standing, told)) {
            log_event(place, ROOM_QUEUED, json_copy(standing));
            room_tell(caller->original, place->workspace_id, standing);
            json_decref(told);
            told = g_steal_pointer(&standing);
        }
        due = is_due ? now_ms() + RETELL_MS : due;
    }
}

/* It would be a long wait for the news that a workspace cannot start. */
static bool is_worth_waiting(const Place *place, GError **error)
{
    if (place->kind != ROOM_WORK || !place->workspace_id)
        return true;
    g_autoptr(WorkspaceRow) row = store_workspace(place->engine->store, place->workspace_id, error);
    return row && state_check_startable(row, error);
}

static void cancel(Waiter *waiter)
{
    waiter->was_cancelled = true;
    queue_withdraw(queue_of(place_of(waiter->ticket.seat)), &waiter->ticket);
    flag_raise(waiter->woken);
}

static bool join(Waiter *waiter, const Caller *caller, GError **error)
{
    const Place *place = place_of(waiter->ticket.seat);
    LOCKED(&place->engine->lock);
    if (!queue_join(queue_of(place), &waiter->ticket, caller->team_id, caller->person_id, error))
        return false;
    if (waiter->ticket.is_served)
        return true;
    waiter->woken = flag_new();
    waiter->since = now_ms();
    if (place->is_closed)
        cancel(waiter);
    flag_raise(place->engine->changed);
    return true;
}

/* After this no other thread knows of it. */
static void step_out(Waiter *waiter)
{
    const Place *place = place_of(waiter->ticket.seat);
    LOCKED(&place->engine->lock);
    if (!waiter->ticket.is_served && !waiter->was_cancelled)
        queue_withdraw(queue_of(place), &waiter->ticket);
    close(waiter->woken);
}

static void log_outcome(const Waiter *waiter, bool has_entered)
{
    const Place *place = place_of(waiter->ticket.seat);
    gint64 waited = now_ms() - waiter->since;
    json_t *text = json_sprintf("%s after %.1f s.", has_entered ? "Got a place" : "Left the queue",
                                (double)waited / 1000);
    log_event(place, has_entered ? "room.entered" : "room.left",
              json_pack("{ss sI so}", "room", room_name(place->kind), "waited_ms",
                        (json_int_t)waited, "text", text));
}

Admission place_enter(Place *place, const Caller *caller, GError **error)
{
    Waiter waiter = {{&place->seat, caller->role == ROLE_OPERATOR}, caller->wait.cancel_fd, -1};
    if (!join(&waiter, caller, error))
        return ADMISSION_FAILED;
    if (waiter.woken < 0)
        return ADMITTED;
    bool is_wanted = is_worth_waiting(place, error) &&
                     (wait_in_line(&waiter, caller) ||
                      fail(error, ERROR_CANCELLED, "interrupted while waiting for room"));
    step_out(&waiter);
    if (waiter.was_announced)
        log_outcome(&waiter, is_wanted && waiter.ticket.is_served);
    if (!is_wanted && waiter.ticket.is_served)
        place_leave(place);
    if (!is_wanted)
        return ADMISSION_FAILED;
    if (waiter.ticket.is_served)
        return ADMITTED;
    fail(error, ERROR_CANCELLED, "this was stopped while it waited for room");
    return ADMISSION_CANCELLED;
}

void place_leave(Place *place)
{
    LOCKED(&place->engine->lock);
    queue_leave(queue_of(place), &place->seat);
    place_note_sandbox(place, place->sandbox);
}

void place_note_sandbox(Place *place, SeatState sandbox)
{
    place->sandbox = sandbox;
    queue_vacate(queue_of(place), &place->seat, sandbox);
}

Place *place_take(Engine *engine, const Caller *caller, RoomKind kind, const char *workspace_id,
                  GError **error)
{
    g_autofree Place *place = g_new(Place, 1);
    *place = (Place){.engine = engine, kind, g_strdup(workspace_id)};
    if (place_enter(place, caller, error) == ADMITTED)
        return g_steal_pointer(&place);
    g_free(place->workspace_id);
    return NULL;
}

void place_free(Place *place)
{
    if (!place)
        return;
    place_leave(place);
    g_free(place->workspace_id);
    g_free(place);
}

guint room_cancel(Engine *engine, const char *workspace_id)
{
    guint count = 0;
    for (Waiter *waiter; (waiter = room_find_waiter(engine, workspace_id));) {
        count += !flag_is_raised(waiter->cancel_fd);
        cancel(waiter);
    }
    return count;
}
