/* Who gets the next place for a sandbox. Teams take turns, within a team its people do, and one
 * person's tickets are served in order. Whoever is at a limit of their own is passed over, and
 * loses no turn by that.
 *
 * It has no clock, lock or thread, so the same calls always give the same answers. */
#pragma once

#include "base/error.h"

#define QUEUE_TEAM_WAITING_MAX 256
#define QUEUE_WAITING_MAX 1024

typedef struct {
    guint machine;      /* Seats, working or resting. */
    guint team, person; /* Working seats, or 0 for no limit. The operator's are not among them. */
    guint waiting;      /* One person's tickets. */
    /* Otherwise the operator never waits or yields, and a seat of theirs counts only while it has
     * users. */
    bool binds_operator;
} QueueLimits;

/* The nearest limit that a ticket has met. */
typedef enum { LIMIT_PERSON, LIMIT_TEAM, LIMIT_MACHINE, LIMIT_KINDS } LimitKind;

/* A team, or a person in one. It stays when it has nothing, so that leaving wins no turn. */
typedef struct Party {
    char *id;
    struct Party *team; /* NULL for a team. */
    guint working, waiting;
    gint64 served_at;
    guint ranked[LIMIT_KINDS]; /* Only while ranking. */
} Party;

/* A resting sandbox is frozen. It does no work, and still holds the machine's memory. */
typedef enum { SEAT_EMPTY, SEAT_RESTING, SEAT_WORKING } SeatState;
typedef enum { YIELDS_TO_NOBODY, YIELDS_TO_HOLDER, YIELDS_TO_ALL } Willingness;

/* What one sandbox has. All zeros is an empty one. */
typedef struct {
    /* Its owner keeps these up. */
    Willingness willingness;
    gint64 idle_since;

    SeatState state;
    Party *holder;
    bool is_operators;
    guint users;      /* Tickets that were served, and have not left. */
    bool is_yielding; /* It takes no new user until it has been vacated or spared. */
    GList link;
} Seat;

/* A wish that a seat be working. Several may be for one seat, and are then served together. */
typedef struct {
    Seat *seat;
    bool is_operators;

    Party *person;
    bool is_served;
    /* From queue_rank(). The position counts from 1, among those who wait at that same limit. */
    LimitKind limit;
    guint position;
    GList link;
} Ticket;

typedef struct {
    QueueLimits limits;
    void (*wake)(Ticket *ticket); /* For one that had to wait, and has been served. */
    GHashTable *parties;
    GQueue tickets; /* Those that wait, oldest first. */
    GQueue seats;   /* Those that are not empty. */
    gint64 clock;
    bool is_ranked;
} Queue;

Queue *queue_new(void (*wake)(Ticket *ticket));
void queue_free(Queue *queue);
void queue_set_limits(Queue *queue, const QueueLimits *limits);

/* Serves it at once, or has it wait, or fails with ERROR_TOO_MANY. */
bool queue_join(Queue *queue, Ticket *ticket, const char *team_id, const char *person_id,
                GError **error);
/* For a ticket that waits. */
void queue_withdraw(Queue *queue, Ticket *ticket);
/* For one that was served. Its seat stays as it is. */
void queue_leave(Queue *queue, Seat *seat);
/* Lowers a seat to that state, unless it has users. */
void queue_vacate(Queue *queue, Seat *seat, SeatState state);

/* Marks and returns the seat that should make way next, with the state that it should go to. It
 * gives NULL while another is doing so, or none would help. */
Seat *queue_choose_yielder(Queue *queue, SeatState *ret_state);
/* Takes the mark back. */
void queue_spare(Queue *queue, Seat *seat);

void queue_rank(Queue *queue);
