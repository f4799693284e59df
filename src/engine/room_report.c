#include "engine/room_report.h"

#include "base/event.h"
#include "store/teams.h"
#include "store/workspaces.h"

static const struct {
    const char *name, *noun;
} kinds[] = {
    [ROOM_WORK] = {"work", "working sandbox"},
    [ROOM_BUILD] = {"build", "build"},
    [ROOM_CHECK] = {"check", "check"},
    [ROOM_PREVIEW] = {"preview", "preview"},
};

static const struct {
    const char *name, *subject;
} limits[] = {
    [LIMIT_PERSON] = {"person", "one person may have"},
    [LIMIT_TEAM] = {"team", "one team may have"},
    [LIMIT_MACHINE] = {"machine", "this machine holds"},
};

const char *room_name(RoomKind kind)
{
    return kinds[kind].name;
}

json_t *room_describe_waiter(const Waiter *waiter)
{
    const Ticket *ticket = &waiter->ticket;
    const Place *place = place_of(ticket->seat);
    Queue *queue = place->engine->rooms->queues[place->kind];
    queue_rank(queue);
    const guint most[] = {[LIMIT_PERSON] = queue->limits.person,
                          [LIMIT_TEAM] = queue->limits.team,
                          [LIMIT_MACHINE] = queue->limits.machine};
    const char *noun = kinds[place->kind].noun, *plural = g_str_has_suffix(noun, "x") ? "es" : "s";
    json_t *text = json_sprintf("Number %u in the queue: %s %u %s%s at once.", ticket->position,
                                limits[ticket->limit].subject, most[ticket->limit], noun,
                                most[ticket->limit] == 1 ? "" : plural);
    return json_pack("{ss si ss so}", "room", room_name(place->kind), "position",
                     (int)ticket->position, "limit", limits[ticket->limit].name, "text", text);
}

Waiter *room_find_waiter(Engine *engine, const char *workspace_id)
{
    for (RoomKind kind = 0; kind < ROOM_KINDS; kind++)
        for (const GList *each = engine->rooms->queues[kind]->tickets.head; each;
             each = each->next) {
            Waiter *waiter = each->data;
            if (g_strcmp0(place_of(waiter->ticket.seat)->workspace_id, workspace_id) == 0)
                return waiter;
        }
    return NULL;
}

json_t *room_standing(Engine *engine, const char *workspace_id)
{
    LOCKED(&engine->lock);
    const Waiter *waiter = room_find_waiter(engine, workspace_id);
    return waiter ? room_describe_waiter(waiter) : NULL;
}

json_t *room_announced_standing(Engine *engine, const char *workspace_id)
{
    LOCKED(&engine->lock);
    const Waiter *waiter = room_find_waiter(engine, workspace_id);
    return waiter && waiter->was_announced ? room_describe_waiter(waiter) : NULL;
}

void room_tell(const Caller *caller, const char *workspace_id, const json_t *standing)
{
    if (!caller || !caller->send_event)
        return;
    g_autoptr(json_t) event =
        event_new(EVENT_STATUS, workspace_id ? workspace_id : "",
                  event_status_message(ROOM_QUEUED, json_deep_copy(standing)));
    caller->send_event(caller, event);
}

static json_t *describe_owner(const Place *place, const Party *person)
{
    return json_pack("{ss ss? ss}", "room", room_name(place->kind), "workspace_id",
                     place->workspace_id, "user_id", person->id);
}

static void list_places(json_t *list, const Queue *queue, const char *team_id)
{
    for (const GList *each = queue->seats.head; each; each = each->next) {
        Seat *seat = each->data;
        if (!g_str_equal(seat->holder->team->id, team_id))
            continue;
        json_t *row = describe_owner(place_of(seat), seat->holder);
        json_object_set_new(row, "state",
                            json_string(seat->users                   ? "busy"
                                        : seat->state == SEAT_WORKING ? "idle"
                                                                      : "frozen"));
        json_array_append_new(list, row);
    }
}

static void list_waiters(json_t *list, const Queue *queue, const char *team_id)
{
    for (const GList *each = queue->tickets.head; each; each = each->next) {
        const Waiter *waiter = each->data;
        if (!g_str_equal(waiter->ticket.person->team->id, team_id))
            continue;
        json_t *row = describe_owner(place_of(waiter->ticket.seat), waiter->ticket.person);
        json_object_update_new(row, room_describe_waiter(waiter));
        json_object_set_new(row, "waited_ms", json_integer(now_ms() - waiter->since));
        json_array_append_new(list, row);
    }
}

static json_t *limit_or_null(guint limit)
{
    return limit ? json_integer(limit) : json_null();
}

static void list_rooms(Engine *engine, const char *team_id, json_t *rooms, json_t *places,
                       json_t *waiting)
{
    LOCKED(&engine->lock);
    for (RoomKind kind = 0; kind < ROOM_KINDS; kind++) {
        const Queue *queue = engine->rooms->queues[kind];
        json_array_append_new(rooms, json_pack("{ss si so so}", "room", room_name(kind), "machine",
                                               (int)queue->limits.machine, "team",
                                               limit_or_null(queue->limits.team), "person",
                                               limit_or_null(queue->limits.person)));
        list_places(places, queue, team_id);
        list_waiters(waiting, queue, team_id);
    }
}

static void add_names(Store *store, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *id = json_get_string(row, "workspace_id");
        g_autoptr(WorkspaceRow) workspace = id ? store_workspace(store, id, NULL) : NULL;
        g_autofree char *user = store_person_name(store, json_get_string(row, "user_id"));
        json_object_update_new(row, json_pack("{ss? ss?}", "workspace_name",
                                              workspace ? workspace->name : NULL, "user", user));
    }
}

json_t *room_describe_team(Engine *engine, const char *team_id)
{
    json_t *rooms = json_array(), *places = json_array(), *waiting = json_array();
    list_rooms(engine, team_id, rooms, places, waiting);
    add_names(engine->store, places);
    add_names(engine->store, waiting);
    return json_pack("{so so so}", "rooms", rooms, "places", places, "waiting", waiting);
}

RoomCounts room_count(Engine *engine, RoomKind kind)
{
    LOCKED(&engine->lock);
    const Queue *queue = engine->rooms->queues[kind];
    return (RoomCounts){queue->limits.machine, queue->seats.length, queue->tickets.length};
}
