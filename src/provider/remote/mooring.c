#include "provider/remote/mooring.h"

#include "base/threads.h"
#include "provider/remote/station.h"
#include "wire/scope.h"
#include "wire/station_protocol.h"
#include "wire/tether.h"

#define WELCOME_MS 30000
#define STEADY_MS 5000
/* After this many failures, and again after each as many, the provider is asked for the machine. */
#define ROUNDS_PER_SEARCH 2

struct Mooring {
    Account *account;
    const Record *record;
    guint lease_seconds, reconnect_seconds;
    Workers threads;
    int stop; /* A flag. */

    /* While the threads run, these are the pump's. */
    Tether tether;
    guint64 id;
    bool is_new;
    Duct *duct;
    gint64 joined_at;
    guint quick_cuts;
};

/* ERROR_NOT_FOUND if the station no longer has this tether. */
static bool shake_hands(Mooring *mooring, int carrier, const Wait *wait, GError **error)
{
    Wait limit = wait_within(wait, WELCOME_MS);
    auto_frame Frame hello = {.type = STATION_HELLO}, answer = {0};
    put_string(&hello.payload, mooring->record->secret);
    put_u64(&hello.payload, mooring->id);
    put_u32(&hello.payload, mooring->is_new);
    put_u64(&hello.payload, mooring->tether.received);
    if (!frame_send(carrier, &hello, &limit) ||
        !frame_receive(carrier, sizeof(guint64), &limit, &answer))
        return fail(error, errno == ECANCELED ? ERROR_CANCELLED : ERROR_UNAVAILABLE,
                    "the guest did not answer: %s", g_strerror(errno));
    Reader in = reader_of(&answer.payload);
    guint64 received;
    mooring->is_new = false;
    mooring->joined_at = now_ms();
    return (answer.type == STATION_WELCOME && take_u64(&in, &received) &&
            tether_attach(&mooring->tether, carrier, received)) ||
           fail(error, ERROR_NOT_FOUND, "the machine has started again, without the sandbox");
}

static bool is_lost(Mooring *mooring, const Wait *wait)
{
    Account *account = mooring->account;
    Presence presence;
    return account->driver->find(account, mooring->record, &presence, wait, NULL) &&
           presence != PRESENCE_RUNNING;
}

static bool dial_until_joined(Mooring *mooring, const Wait *outer, GError **error)
{
    Wait wait = wait_within(outer, mooring->reconnect_seconds * (gint64)1000);
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        g_clear_pointer(&mooring->duct, duct_free);
        Duct *duct = mooring->duct = station_dial(mooring->account, mooring->record, &wait, &cause);
        if (duct && shake_hands(mooring, duct_socket(duct), &wait, &cause))
            return true;
        if ((duct && error_is(cause, ERROR_NOT_FOUND)) || error_is(cause, ERROR_CANCELLED) ||
            (round % ROUNDS_PER_SEARCH == 1 && is_lost(mooring, &wait)) ||
            !rest_pause(&round, &wait, "the machine", NULL))
            return fail_with(error, &cause);
    }
}

/* A machine that welcomes each stream and then cuts it must not have us call without pause. */
static bool dial_again(Mooring *mooring)
{
    Wait wait = {NO_DEADLINE, mooring->stop};
    if (now_ms() > mooring->joined_at + STEADY_MS)
        mooring->quick_cuts = 0;
    else if (!rest_pause(&mooring->quick_cuts, &wait, "the machine", NULL))
        return false;
    return dial_until_joined(mooring, &wait, NULL);
}

/* Returns whether the tether lives on. */
static bool carry(Mooring *mooring)
{
    Tether *tether = &mooring->tether;
    for (bool is_stopping = false; !is_stopping;) {
        struct pollfd fds[3] = {[2] = {mooring->stop, POLLIN, 0}};
        Wait due = {tether_wants(tether, fds), -1};
        io_poll(fds, COUNT(fds), &due);
        is_stopping = fds[2].revents;
        bool is_joined = tether_step(tether);
        /* Whoever breaks the rules is not dialled again. */
        if (tether_is_over(tether) || (!is_joined && (errno == EPROTO || errno == EMSGSIZE)))
            return false;
        if (!is_joined && !dial_again(mooring))
            return flag_is_raised(mooring->stop);
    }
    return true;
}

static void pump(void *data)
{
    Mooring *mooring = data;
    if (!carry(mooring))
        tether_clear(&mooring->tether);
}

static void renew(void *data)
{
    Mooring *mooring = data;
    Account *account = mooring->account;
    gint64 lease_ms = mooring->lease_seconds * (gint64)1000;
    for (Wait pause = {0}; !flag_is_raised(mooring->stop); io_poll(NULL, 0, &pause)) {
        Wait wait = wait_for(MAX(lease_ms / 3, WELCOME_MS), mooring->stop);
        bool is_renewed =
            account->driver->extend(account, mooring->record, mooring->lease_seconds, &wait, NULL);
        pause = wait_for(lease_ms / (is_renewed ? 3 : 12), mooring->stop);
    }
}

bool mooring_take_up(Mooring *mooring, const Wait *wait, GError **error)
{
    if (mooring->tether.inner < 0)
        return fail(error, ERROR_FAILED, "the sandbox has ended");
    if (!dial_until_joined(mooring, wait, error))
        return false;
    workers_start(&mooring->threads, pump, mooring);
    if (mooring->account->driver->extend)
        workers_start(&mooring->threads, renew, mooring);
    return true;
}

void mooring_slip(Mooring *mooring)
{
    flag_raise(mooring->stop);
    workers_wait(&mooring->threads);
    flag_lower(mooring->stop);
    tether_detach(&mooring->tether);
    g_clear_pointer(&mooring->duct, duct_free);
}

Mooring *mooring_new(Account *account, const Record *record, const RemoteSettings *settings,
                     int *ret_stream, const Wait *wait, GError **error)
{
    auto_close int stream = -1;
    Stream far;
    if (!stream_open(STREAM_DUPLEX, &stream, &far)) {
        fail_errno(error, "cannot make a stream");
        return NULL;
    }
    io_set_nonblocking(far.fd);
    Mooring *mooring = g_new(Mooring, 1);
    *mooring = (Mooring){account,
                         record,
                         settings->lease_seconds,
                         settings->reconnect_seconds,
                         .stop = flag_new(),
                         .tether = tether_new(far.fd),
                         .id = (guint64)g_random_int() << 32 | g_random_int() | 1,
                         .is_new = true};
    if (mooring_take_up(mooring, wait, error))
        *ret_stream = steal_fd(&stream);
    else
        g_clear_pointer(&mooring, mooring_free);
    return mooring;
}

void mooring_free(Mooring *mooring)
{
    if (!mooring)
        return;
    mooring_slip(mooring);
    tether_clear(&mooring->tether);
    close(mooring->stop);
    g_free(mooring);
}
