#include "account/queue.h"

#include "unit.h"

#define TEAMS 3
#define PEOPLE 3 /* In each. The first team's first is the operator. */
#define SEATS 14
#define CALLS 30

/* Somebody's call. A person is written as in "b2": their team and their number. */
typedef struct {
    Ticket ticket;
    char who[3];
    bool is_open, was_woken;
    guint number; /* In the order of joining. */
} Asker;

static GString *served;

static void wake(Ticket *ticket)
{
    Asker *asker = (Asker *)ticket;
    g_assert_false(asker->was_woken);
    asker->was_woken = true;
    g_string_append_printf(served, "%s ", asker->who);
}

static Queue *begin(QueueLimits limits)
{
    served = g_string_new(NULL);
    Queue *queue = queue_new(wake);
    queue_set_limits(queue, &limits);
    return queue;
}

static void end(Queue *queue)
{
    g_string_free(served, TRUE);
    queue_free(queue);
}

static bool ask(Queue *queue, Asker *asker, const char *who, Seat *seat, GError **error)
{
    static guint count;
    *asker = (Asker){{seat, g_str_equal(who, "a0")}, {who[0], who[1]}, .number = ++count};
    return asker->is_open = queue_join(queue, &asker->ticket, (char[]){who[0], 0}, who, error);
}

static void finish(Queue *queue, Asker *asker, SeatState state)
{
    asker->is_open = false;
    queue_leave(queue, asker->ticket.seat);
    queue_vacate(queue, asker->ticket.seat, state);
}

/* With one place, finishes whoever has it until nobody does. Each must be the one who was first. */
static void drain(Queue *queue, Asker *askers, size_t count)
{
    for (bool has_finished = true; has_finished;) {
        queue_rank(queue);
        Asker *holder = NULL;
        guint positions[CALLS];
        for (size_t i = 0; i < count; i++) {
            positions[i] = askers[i].ticket.is_served ? 0 : askers[i].ticket.position;
            holder = askers[i].is_open && askers[i].ticket.is_served ? &askers[i] : holder;
        }
        has_finished = holder != NULL;
        if (holder)
            finish(queue, holder, SEAT_EMPTY);
        queue_rank(queue);
        for (size_t i = 0; i < count; i++)
            if (positions[i])
                g_assert_cmpuint(askers[i].ticket.is_served ? 0 : askers[i].ticket.position, ==,
                                 positions[i] - 1);
    }
}

TEST(teams_take_turns_and_then_their_people)
{
    Queue *queue = begin((QueueLimits){.machine = 1, .waiting = 9});
    const char *const *who = STRV("b1", "b1", "b1", "b1", "b2", "b2", "c1", "c1");
    Asker askers[8];
    Seat seats[8] = {0};
    for (size_t i = 0; i < COUNT(askers); i++)
        g_assert_true(ask(queue, &askers[i], who[i], &seats[i], NULL));
    drain(queue, askers, COUNT(askers));
    g_assert_cmpstr(served->str, ==, "c1 b2 c1 b1 b2 b1 b1 ");
    end(queue);
}

TEST(a_position_is_the_order_of_service)
{
    g_autoptr(GRand) dice = unit_dice();
    Queue *queue = begin((QueueLimits){.machine = 1, .waiting = CALLS, .binds_operator = true});
    for (int round = 0; round < 200; round++) {
        Asker askers[CALLS];
        Seat seats[CALLS] = {0};
        size_t count = (size_t)g_rand_int_range(dice, 2, CALLS);
        for (size_t i = 0; i < count; i++) {
            char who[3] = {(char)('a' + g_rand_int_range(dice, 0, TEAMS)),
                           (char)('0' + g_rand_int_range(dice, 0, PEOPLE))};
            g_assert_true(ask(queue, &askers[i], who, &seats[i], NULL));
        }
        drain(queue, askers, count);
        g_assert_cmpuint(queue->tickets.length + queue->seats.length, ==, 0);
    }
    end(queue);
}

TEST(too_many_waiters_are_refused_and_leave_no_trace)
{
    Queue *queue = begin((QueueLimits){.machine = 1, .waiting = 200, .binds_operator = true});
    g_autofree Asker *askers = g_new(Asker, QUEUE_WAITING_MAX + 2);
    g_autofree Seat *seats = g_new0(Seat, QUEUE_WAITING_MAX + 2);
    const struct {
        const char *who, *refusal;
    } steps[] = {{"b1", "you have 200"}, {"b2", "your team has 256"}, {"a0", "machine has 1024"}};
    guint count = 0;
    for (size_t i = 0; i < COUNT(steps); i++) {
        g_autoptr(GError) error = NULL;
        while (ask(queue, &askers[count], steps[i].who, &seats[count], &error))
            count++;
        g_assert_true(error_is(error, ERROR_TOO_MANY));
        assert_contains(error->message, steps[i].refusal);
        g_assert_cmpuint(queue->tickets.length, ==, count - 1);
    }
    end(queue);
}

TEST(a_seat_rests_for_a_limit_and_empties_for_the_machine)
{
    Queue *queue = begin((QueueLimits){.machine = 3, .person = 1, .waiting = 9});
    Asker askers[5];
    Seat seats[5] = {0};
    SeatState state;
    ask(queue, &askers[0], "c1", &seats[0], NULL);
    ask(queue, &askers[1], "b1", &seats[1], NULL);
    ask(queue, &askers[2], "b1", &seats[2], NULL);
    finish(queue, &askers[0], SEAT_WORKING);
    finish(queue, &askers[1], SEAT_WORKING);
    seats[0].willingness = YIELDS_TO_ALL;
    g_assert_null(queue_choose_yielder(queue, &state));
    seats[1].willingness = YIELDS_TO_HOLDER;
    g_assert_true(queue_choose_yielder(queue, &state) == &seats[1] && state == SEAT_RESTING);
    queue_vacate(queue, &seats[1], state);
    g_assert_true(askers[2].ticket.is_served);

    seats[1].willingness = YIELDS_TO_ALL;
    seats[1].idle_since = 1;
    ask(queue, &askers[3], "c2", &seats[3], NULL);
    g_assert_true(queue_choose_yielder(queue, &state) == &seats[1] && state == SEAT_EMPTY);
    g_assert_null(queue_choose_yielder(queue, &state));
    queue_vacate(queue, &seats[1], state);
    g_assert_cmpstr(served->str, ==, "b1 c2 ");
    end(queue);
}

typedef struct {
    Queue *queue;
    GRand *dice;
    Asker askers[CALLS];
    Seat seats[SEATS];
    Seat *yielder;
    SeatState yields_to;
    guint waits, yields, refusals;
} World;

static bool waits(const Asker *asker)
{
    return asker->is_open && !asker->ticket.is_served;
}

/* Counted afresh, for the first `length` letters of `who`. */
static guint working(const World *world, const char *who, size_t length)
{
    guint count = 0;
    for (const Seat *seat = world->seats; seat < world->seats + SEATS; seat++)
        count += seat->state == SEAT_WORKING && !seat->is_operators &&
                 strncmp(seat->holder->id, who, length) == 0;
    return count;
}

static guint taken(const World *world, bool with_operators)
{
    guint count = 0;
    for (const Seat *seat = world->seats; seat < world->seats + SEATS; seat++)
        count += seat->state != SEAT_EMPTY &&
                 (!seat->is_operators || world->queue->limits.binds_operator ||
                  (with_operators && seat->users));
    return count;
}

static bool is_at_own_limit(const World *world, const Asker *asker)
{
    const QueueLimits *limits = &world->queue->limits;
    return !asker->ticket.is_operators &&
           ((limits->person && working(world, asker->who, 2) >= limits->person) ||
            (limits->team && working(world, asker->who, 1) >= limits->team));
}

static void check_waiter(const World *world, const Asker *asker)
{
    const QueueLimits *limits = &world->queue->limits;
    g_assert_true((asker->ticket.limit != LIMIT_MACHINE) == is_at_own_limit(world, asker));
    for (const Asker *other = world->askers; other < world->askers + CALLS; other++)
        if (waits(other) && g_str_equal(other->who, asker->who) && other->number < asker->number)
            g_assert_cmpuint(other->ticket.position, <, asker->ticket.position);
    if (world->yielder)
        return;
    /* Nobody waits without a cause. */
    g_assert_cmpint(asker->ticket.seat->state, !=, SEAT_WORKING);
    g_assert_true(limits->binds_operator || !asker->ticket.is_operators);
    g_assert_true(is_at_own_limit(world, asker) || taken(world, true) >= limits->machine);
}

static void check_world(const World *world)
{
    const QueueLimits *limits = &world->queue->limits;
    g_assert_cmpuint(taken(world, false), <=, limits->machine);
    for (const Seat *seat = world->seats; seat < world->seats + SEATS; seat++) {
        guint users = 0;
        for (const Asker *asker = world->askers; asker < world->askers + CALLS; asker++)
            users += asker->is_open && asker->ticket.is_served && asker->ticket.seat == seat;
        g_assert_cmpuint(seat->users, ==, users);
        g_assert_true(!users || (seat->state == SEAT_WORKING && !seat->is_yielding));
        if (seat->state != SEAT_WORKING)
            continue;
        g_assert_true(!limits->person || working(world, seat->holder->id, 2) <= limits->person);
        g_assert_true(!limits->team || working(world, seat->holder->id, 1) <= limits->team);
    }
    queue_rank(world->queue);
    for (const Asker *asker = world->askers; asker < world->askers + CALLS; asker++)
        if (waits(asker))
            check_waiter(world, asker);
}

static int roll(const World *world, int sides)
{
    return g_rand_int_range(world->dice, 0, sides);
}

/* Returns whether anything happened. */
static bool yield(World *world)
{
    Seat *seat = g_steal_pointer(&world->yielder);
    if (seat) {
        queue_vacate(world->queue, seat, world->yields_to);
        queue_spare(world->queue, seat);
        world->yields++;
        return true;
    }
    seat = world->yielder = queue_choose_yielder(world->queue, &world->yields_to);
    g_assert_true(!seat || (!seat->users && world->yields_to < seat->state &&
                            seat->willingness != YIELDS_TO_NOBODY &&
                            (!seat->is_operators || world->queue->limits.binds_operator)));
    return seat != NULL;
}

static void take_step(World *world)
{
    Asker *asker = &world->askers[roll(world, CALLS)];
    Seat *seat = &world->seats[roll(world, SEATS)];
    char who[3] = {(char)('a' + roll(world, TEAMS)), (char)('0' + roll(world, PEOPLE))};
    if (!roll(world, 4)) {
        seat->willingness = (Willingness)roll(world, 3);
        seat->idle_since = roll(world, 100);
        yield(world);
    } else if (!asker->is_open) {
        world->refusals += !ask(world->queue, asker, who, seat, NULL);
        world->waits += waits(asker);
    } else if (asker->ticket.is_served) {
        finish(world->queue, asker, (SeatState)roll(world, 3));
    } else if (!roll(world, 8)) {
        asker->is_open = false;
        queue_withdraw(world->queue, &asker->ticket);
    }
}

/* If all who are served finish and idle, then yielding alone gets everybody served. */
static void wind_up(World *world)
{
    for (Seat *seat = world->seats; seat < world->seats + SEATS; seat++)
        seat->willingness = YIELDS_TO_ALL;
    for (bool has_moved = true; has_moved; check_world(world)) {
        has_moved = yield(world);
        for (Asker *asker = world->askers; asker < world->askers + CALLS; asker++)
            if (asker->is_open && asker->ticket.is_served) {
                finish(world->queue, asker, SEAT_WORKING);
                has_moved = true;
            }
    }
    g_assert_cmpuint(world->queue->tickets.length, ==, 0);
}

TEST(random_work_keeps_the_limits_and_is_all_served)
{
    g_autoptr(GRand) dice = unit_dice();
    guint waited = 0, yielded = 0, refused = 0;
    for (int round = 0; round < 200; round++) {
        World world = {.dice = dice};
        QueueLimits limits = {.waiting = 3};
        limits.machine = 1 + (guint)roll(&world, 8);
        limits.team = (guint)roll(&world, 4);
        limits.person = (guint)roll(&world, 3);
        limits.binds_operator = roll(&world, 2);
        world.queue = begin(limits);
        for (int step = 0; step < 200; step++) {
            take_step(&world);
            check_world(&world);
        }
        wind_up(&world);
        end(world.queue);
        waited += world.waits;
        yielded += world.yields;
        refused += world.refusals;
    }
    g_assert_true(waited > 1000 && yielded > 100 && refused > 100);
}
