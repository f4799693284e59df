#include "account/queue.h"

#include <string.h>

/* Before anybody who has ever been served. */
#define NEVER_SERVED (G_MININT64 / 2)

static void party_free(void *data)
{
    g_autofree Party *party = data;
    g_free(party->id);
}

Queue *queue_new(void (*wake)(Ticket *ticket))
{
    Queue *queue = g_new0(Queue, 1);
    queue->wake = wake;
    queue->parties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, party_free);
    return queue;
}

void queue_free(Queue *queue)
{
    g_hash_table_unref(queue->parties);
    g_free(queue);
}

static Party *find_party(Queue *queue, Party *team, const char *id)
{
    g_autofree char *key = g_strconcat(team ? team->id : "", "/", id, NULL);
    Party *party = g_hash_table_lookup(queue->parties, key);
    if (!party) {
        party = g_new(Party, 1);
        *party = (Party){g_strdup(id), team, .served_at = NEVER_SERVED + ++queue->clock};
        g_hash_table_insert(queue->parties, g_steal_pointer(&key), party);
    }
    return party;
}

static bool is_unbound(const Queue *queue, bool is_operators)
{
    return is_operators && !queue->limits.binds_operator;
}

static bool is_full(const Queue *queue)
{
    guint taken = 0;
    for (const GList *each = queue->seats.head; each; each = each->next) {
        const Seat *seat = each->data;
        taken += seat->users || !is_unbound(queue, seat->is_operators);
    }
    return taken >= queue->limits.machine;
}

/* LIMIT_MACHINE if neither of the others is in its way, whether or not the machine is. */
static LimitKind nearest_limit(const Queue *queue, const Ticket *ticket)
{
    const QueueLimits *limits = &queue->limits;
    if (ticket->is_operators)
        return LIMIT_MACHINE;
    if (limits->person && ticket->person->working >= limits->person)
        return LIMIT_PERSON;
    return limits->team && ticket->person->team->working >= limits->team ? LIMIT_TEAM
                                                                         : LIMIT_MACHINE;
}

/* Of one person's two tickets, neither does. */
static bool goes_before(const Ticket *ticket, const Ticket *other)
{
    const Party *ours = ticket->person, *theirs = other->person;
    return ours->team == theirs->team ? ours->served_at < theirs->served_at
                                      : ours->team->served_at < theirs->team->served_at;
}

static void count_working(const Seat *seat, int change)
{
    for (Party *party = seat->holder; party && !seat->is_operators; party = party->team)
        party->working += (guint)change;
}

static void serve(Queue *queue, Ticket *ticket)
{
    Seat *seat = ticket->seat;
    ticket->is_served = true;
    seat->users++;
    if (seat->state == SEAT_WORKING)
        return;
    if (seat->state == SEAT_EMPTY) {
        seat->link.data = seat;
        g_queue_push_tail_link(&queue->seats, &seat->link);
    }
    seat->state = SEAT_WORKING;
    seat->holder = ticket->person;
    seat->is_operators = ticket->is_operators;
    count_working(seat, 1);
    seat->holder->served_at = seat->holder->team->served_at = ++queue->clock;
    queue->is_ranked = false;
}

static bool needs_no_turn(const Queue *queue, const Ticket *ticket)
{
    return !ticket->seat->is_yielding &&
           (ticket->seat->state == SEAT_WORKING || is_unbound(queue, ticket->is_operators));
}

/* Nobody overtakes the ticket whose turn it is, not even one that needs nothing more of the
 * machine. That one's seat is resting, so it can be made to yield. */
static Ticket *find_next(const Queue *queue)
{
    Ticket *next = NULL;
    for (const GList *each = queue->tickets.head; each; each = each->next) {
        Ticket *ticket = each->data;
        if (needs_no_turn(queue, ticket))
            return ticket;
        if (nearest_limit(queue, ticket) == LIMIT_MACHINE && (!next || goes_before(ticket, next)))
            next = ticket;
    }
    if (!next || next->seat->is_yielding)
        return NULL;
    bool is_counted =
        next->seat->state != SEAT_EMPTY && !is_unbound(queue, next->seat->is_operators);
    return is_counted || !is_full(queue) ? next : NULL;
}

static void unlist(Queue *queue, Ticket *ticket)
{
    g_queue_unlink(&queue->tickets, &ticket->link);
    ticket->person->waiting--;
    ticket->person->team->waiting--;
    queue->is_ranked = false;
}

/* Every change ends with this, so no ticket ever waits that could be served. */
static void advance(Queue *queue, const Ticket *newcomer)
{
    for (Ticket *next; (next = find_next(queue));) {
        unlist(queue, next);
        serve(queue, next);
        if (next != newcomer)
            queue->wake(next);
    }
}

void queue_set_limits(Queue *queue, const QueueLimits *limits)
{
    const QueueLimits *old = &queue->limits;
    bool is_same = old->machine == limits->machine && old->team == limits->team &&
                   old->person == limits->person && old->binds_operator == limits->binds_operator;
    queue->limits = *limits;
    if (is_same)
        return;
    queue->is_ranked = false;
    advance(queue, NULL);
}

static bool check_length(const Queue *queue, const Ticket *ticket, GError **error)
{
    const struct {
        const char *whose;
        guint count, most;
    } lengths[] = {
        {"you have", ticket->is_operators ? 0 : ticket->person->waiting, queue->limits.waiting},
        {"your team has", ticket->is_operators ? 0 : ticket->person->team->waiting,
         QUEUE_TEAM_WAITING_MAX},
        {"this machine has", queue->tickets.length, QUEUE_WAITING_MAX},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++)
        if (lengths[i].count > lengths[i].most)
            return fail(error, ERROR_TOO_MANY,
                        "there is no room, and %s %u waiting for it already, which is the most. "
                        "Try again later; `paddock queue` shows what is waiting",
                        lengths[i].whose, lengths[i].most);
    return true;
}

bool queue_join(Queue *queue, Ticket *ticket, const char *team_id, const char *person_id,
                GError **error)
{
    ticket->person = find_party(queue, find_party(queue, NULL, team_id), person_id);
    if (needs_no_turn(queue, ticket)) {
        serve(queue, ticket);
    } else {
        ticket->link.data = ticket;
        g_queue_push_tail_link(&queue->tickets, &ticket->link);
        ticket->person->waiting++;
        ticket->person->team->waiting++;
        queue->is_ranked = false;
    }
    advance(queue, ticket);
    if (ticket->is_served || check_length(queue, ticket, error))
        return true;
    queue_withdraw(queue, ticket);
    return false;
}

void queue_withdraw(Queue *queue, Ticket *ticket)
{
    unlist(queue, ticket);
    advance(queue, NULL);
}

void queue_leave(Queue *queue, Seat *seat)
{
    seat->users--;
    advance(queue, NULL);
}

void queue_vacate(Queue *queue, Seat *seat, SeatState state)
{
    if (seat->users || state >= seat->state)
        return;
    if (seat->state == SEAT_WORKING)
        count_working(seat, -1);
    if (state == SEAT_EMPTY)
        g_queue_unlink(&queue->seats, &seat->link);
    seat->state = state;
    queue->is_ranked = false;
    queue_spare(queue, seat);
}

void queue_spare(Queue *queue, Seat *seat)
{
    seat->is_yielding = false;
    advance(queue, NULL);
}

static bool would_help(const Queue *queue, const Seat *seat, const Ticket *ticket, LimitKind limit)
{
    const Party *person = ticket->person;
    if (seat->users || is_unbound(queue, seat->is_operators) ||
        seat->willingness < (seat->holder == person ? YIELDS_TO_HOLDER : YIELDS_TO_ALL))
        return false;
    return limit == LIMIT_MACHINE ||
           (seat->state == SEAT_WORKING && !seat->is_operators &&
            (limit == LIMIT_PERSON ? seat->holder == person : seat->holder->team == person->team));
}

/* A resting one before a working one, and then the longest idle. */
static Seat *find_yielder(const Queue *queue, const Ticket *ticket, LimitKind limit)
{
    Seat *best = NULL;
    for (const GList *each = queue->seats.head; each; each = each->next) {
        Seat *seat = each->data;
        if (would_help(queue, seat, ticket, limit) &&
            (!best || seat->state < best->state ||
             (seat->state == best->state && seat->idle_since < best->idle_since)))
            best = seat;
    }
    return best;
}

/* At a person's or a team's limit a seat need only rest, unless nothing else would then make room
 * on the machine as cheaply. */
static SeatState depth_for(const Queue *queue, const Ticket *ticket)
{
    if (nearest_limit(queue, ticket) == LIMIT_MACHINE)
        return SEAT_EMPTY;
    if (ticket->seat->state != SEAT_EMPTY || !is_full(queue))
        return SEAT_RESTING;
    const Seat *other = find_yielder(queue, ticket, LIMIT_MACHINE);
    return other && other->state == SEAT_RESTING ? SEAT_RESTING : SEAT_EMPTY;
}

Seat *queue_choose_yielder(Queue *queue, SeatState *ret_state)
{
    for (const GList *each = queue->seats.head; each; each = each->next)
        if (((const Seat *)each->data)->is_yielding)
            return NULL;
    const Ticket *helped = NULL;
    Seat *yielder = NULL;
    for (const GList *each = queue->tickets.head; each; each = each->next) {
        const Ticket *ticket = each->data;
        Seat *seat = !helped || goes_before(ticket, helped)
                         ? find_yielder(queue, ticket, nearest_limit(queue, ticket))
                         : NULL;
        if (seat) {
            helped = ticket;
            yielder = seat;
        }
    }
    if (yielder) {
        *ret_state = depth_for(queue, helped);
        yielder->is_yielding = true;
    }
    return yielder;
}

static Party *party_at(const Ticket *ticket, LimitKind level)
{
    return level == LIMIT_PERSON ? ticket->person : ticket->person->team;
}

/* Everybody's first comes before anybody's second. */
static int compare_rounds(const void *a, const void *b, void *level)
{
    const Ticket *first = *(Ticket *const *)a, *second = *(Ticket *const *)b;
    if (first->position != second->position)
        return first->position < second->position ? -1 : 1;
    gint64 ours = party_at(first, *(LimitKind *)level)->served_at,
           theirs = party_at(second, *(LimitKind *)level)->served_at;
    return (ours > theirs) - (ours < theirs);
}

/* Each is numbered among its person's. Those who wait for more than that are merged into their
 * team's order, and those who wait for the machine into everybody's. */
void queue_rank(Queue *queue)
{
    if (queue->is_ranked)
        return;
    queue->is_ranked = true;
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (const GList *each = queue->tickets.head; each; each = each->next) {
        Ticket *ticket = each->data;
        ticket->limit = nearest_limit(queue, ticket);
        for (Party *party = ticket->person; party; party = party->team)
            memset(party->ranked, 0, sizeof party->ranked);
        g_ptr_array_add(order, ticket);
    }
    for (LimitKind level = LIMIT_PERSON; level < LIMIT_MACHINE; level++) {
        for (guint i = 0; i < order->len; i++) {
            Ticket *ticket = order->pdata[i];
            if (ticket->limit >= level)
                ticket->position = ++party_at(ticket, level)->ranked[ticket->limit];
        }
        g_ptr_array_sort_with_data(order, compare_rounds, &level);
    }
    for (guint i = 0, count = 0; i < order->len; i++)
        if (((Ticket *)order->pdata[i])->limit == LIMIT_MACHINE)
            ((Ticket *)order->pdata[i])->position = ++count;
}
