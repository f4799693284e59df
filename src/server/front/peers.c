#include "server/front/peers.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "server/front/visit.h"
#include "wire/scope.h"

#define HEAD_MS 10000
#define KEEP_ALIVE_MS 60000
#define LINGER_MS 1000
#define PARTING_MS 1000
#define PASSES_CHECKED_MS 60000

static const char full[] = "HTTP/1.1 503 Service Unavailable\r\n"
                           "content-type: application/json\r\nretry-after: 1\r\n"
                           "connection: close\r\n\r\n"
                           "{\"detail\":\"the server has all the connections that it allows\","
                           "\"code\":\"UNAVAILABLE\"}\n";

static void cut(Peer *peer)
{
    shutdown(peer->fd, SHUT_RDWR);
    peer->was_cut = true;
}

static void pass_clear(Pass *pass)
{
    g_free(pass->hash);
    g_free(pass->person_id);
    *pass = (Pass){0};
}

/* Closing with a refused body unread would reset the connection, and could lose the refusal. */
static void linger(int fd)
{
    char unwanted[16 << 10];
    Wait wait = wait_for(LINGER_MS, -1);
    shutdown(fd, SHUT_WR);
    while (io_read(fd, unwanted, sizeof unwanted, &wait) > 0 && now_ms() < wait.deadline)
        continue;
}

static void serve_plain(void *peer, int fd)
{
    http_serve(fd, &visit_service, peer);
}

static void serve(void *data)
{
    g_autofree Peer *peer = data;
    Front *front = peer->front;
    int copy = front->site.tls ? -1 : fcntl(peer->fd, F_DUPFD_CLOEXEC, 0);
    if (front->site.tls)
        tls_serve(front->site.tls, peer->fd, serve_plain, peer);
    else if (copy >= 0)
        serve_plain(peer, copy);
    linger(peer->fd);
    LOCKED(&front->lock);
    g_queue_unlink(&front->peers, &peer->link);
    close(peer->fd);
    flag_raise(front->left);
}

/* Neither strangers nor connections that count as nobody's requests can fill the server: the one
 * that has been here longest gives way, and a stranger first. Those that are on their way out count
 * too, beyond a small margin. */
static bool make_room(Front *front)
{
    if (front->peers.length < front->peers_max)
        return true;
    guint leaving = 0;
    Peer *stranger = NULL, *idle = NULL;
    for (GList *each = front->peers.tail; each; each = each->prev) {
        Peer *peer = each->data;
        leaving += peer->was_cut;
        if (!peer->was_cut && !peer->is_known)
            stranger = peer;
        if (!peer->was_cut && !peer->pass.person_id)
            idle = peer;
    }
    Peer *oldest = stranger ? stranger : idle;
    if (leaving > front->peers_max / 8 + 8)
        return false;
    bool has_room = front->peers.length - leaving < front->peers_max;
    if (!has_room && oldest)
        cut(oldest);
    return has_room || oldest;
}

void peers_accept(Front *front)
{
    g_autofree Peer *peer = g_new0(Peer, 1);
    auto_close int fd = listener_accept(&front->site.listener, peer->address);
    if (fd < 0)
        return;
    LOCKED(&front->lock);
    if (!make_room(front)) {
        char head[4096];
        recv(fd, head, sizeof head, 0);
        if (!front->site.tls)
            send(fd, full, strlen(full), MSG_NOSIGNAL);
        front->meters->refused_connections++;
        return;
    }
    peer->front = front;
    peer->fd = steal_fd(&fd);
    peer->deadline = now_ms() + HEAD_MS;
    peer->link.data = peer;
    g_queue_push_tail_link(&front->peers, &peer->link);
    workers_start(&front->threads, serve, g_steal_pointer(&peer));
}

/* Never waits: a stream that is being written to, or that is full, needs no ping. */
static void ping(Peer *peer, gint64 now)
{
    if (pthread_mutex_trylock(&peer->writing))
        return;
    if (peer->stream && now >= peer->ping_at && http_can_write(peer->stream)) {
        http_write(peer->stream, g_bytes_get_data(peer->ping, NULL), g_bytes_get_size(peer->ping));
        peer->ping_at = now + PING_MS;
    }
    pthread_mutex_unlock(&peer->writing);
}

void peers_tend(Front *front)
{
    gint64 now = now_ms();
    /* A token can also simply expire. */
    if (now >= front->passes_due)
        peers_check_passes(front);
    LOCKED(&front->lock);
    for (GList *each = front->peers.head; each; each = each->next) {
        Peer *peer = each->data;
        if (now >= peer->deadline)
            cut(peer);
        else
            ping(peer, now);
    }
}

static bool still_holds(Store *store, const Pass *pass)
{
    g_autoptr(Member) member = token_identify(store, pass->hash, pass->kind, NULL, NULL);
    return member && member->role >= pass->role;
}

void peers_check_passes(Front *front)
{
    front->passes_due = now_ms() + PASSES_CHECKED_MS;
    LOCKED(&front->lock);
    for (GList *each = front->peers.head; each; each = each->next) {
        Peer *peer = each->data;
        /* Only its reading ends, so that one who has revoked their own token is told so. */
        if (peer->pass.hash && !still_holds(front->engine->store, &peer->pass)) {
            shutdown(peer->fd, peer->is_endless ? SHUT_RDWR : SHUT_RD);
            peer->deadline = MIN(peer->deadline, now_ms() + HEAD_MS);
        }
    }
}

static guint count(Front *front)
{
    LOCKED(&front->lock);
    return front->peers.length;
}

typedef enum {
    DISMISS_IDLE,  /* And those whose request would never end. */
    DISMISS_BUSY,  /* Cancels their requests, and they can still say so. */
    DISMISS_STUCK, /* Frees those that are writing. */
} Dismissal;

static void shut(Front *front, Dismissal dismissal)
{
    LOCKED(&front->lock);
    front->is_stopping = true;
    for (GList *each = front->peers.head; each; each = each->next) {
        const Peer *peer = each->data;
        if (dismissal != DISMISS_IDLE || !peer->is_busy || peer->is_endless)
            shutdown(peer->fd, dismissal == DISMISS_STUCK ? SHUT_RDWR : SHUT_RD);
    }
}

static void dismiss(Front *front, Dismissal dismissal, const Wait *wait)
{
    shut(front, dismissal);
    while (count(front) && io_wait(front->left, POLLIN, wait))
        flag_lower(front->left);
}

void peers_dismiss(Front *front, const Wait *finishing)
{
    dismiss(front, DISMISS_IDLE, finishing);
    dismiss(front, DISMISS_BUSY, &(Wait){now_ms() + PARTING_MS, -1});
    shut(front, DISMISS_STUCK);
    workers_wait(&front->threads);
}

static guint requests_of(const Front *front, const char *person_id)
{
    guint requests = 0;
    for (const GList *each = front->peers.head; each; each = each->next)
        requests += g_strcmp0(((const Peer *)each->data)->pass.person_id, person_id) == 0;
    return requests;
}

bool peer_begin(Peer *peer, const Pass *pass, GError **error)
{
    Front *front = peer->front;
    LOCKED(&front->lock);
    if (front->is_stopping)
        return fail(error, ERROR_UNAVAILABLE, "the server is stopping");
    if (pass && front->peers.length > front->requests_each_max &&
        requests_of(front, pass->person_id) >= front->requests_each_max)
        return fail(error, ERROR_TOO_MANY, "you have %u requests open, which is the limit",
                    front->requests_each_max);
    if (pass)
        peer->pass =
            (Pass){g_strdup(pass->hash), g_strdup(pass->person_id), pass->kind, pass->role};
    peer->is_known |= pass != NULL;
    peer->is_busy = true;
    peer->deadline = now_ms() + (pass ? BODY_MS : HEAD_MS);
    return true;
}

void peer_work(Peer *peer, bool is_endless)
{
    LOCKED(&peer->front->lock);
    peer->deadline = NO_DEADLINE;
    peer->is_endless = is_endless;
    if (is_endless && peer->front->is_stopping)
        shutdown(peer->fd, SHUT_RD);
}

void peer_rest(Peer *peer)
{
    LOCKED(&peer->front->lock);
    peer->deadline = now_ms() + (peer->is_known ? BODY_MS : HEAD_MS);
}

static void stop_pinging(Peer *peer)
{
    LOCKED(&peer->writing);
    peer->stream = NULL;
    g_clear_pointer(&peer->ping, g_bytes_unref);
}

void peer_finish(Peer *peer)
{
    stop_pinging(peer);
    LOCKED(&peer->front->lock);
    pass_clear(&peer->pass);
    peer->is_busy = peer->is_endless = false;
    peer->deadline = now_ms() + (peer->is_known ? KEEP_ALIVE_MS : HEAD_MS);
    if (peer->front->is_stopping)
        shutdown(peer->fd, SHUT_RD);
}
