#include "http/tls.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>

#include "base/threads.h"
#include "wire/io.h"
#include "wire/scope.h"

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"
#define RECORD_MAX (16 << 10)

struct Tls {
    gnutls_certificate_credentials_t credentials;
};

typedef struct {
    size_t size, sent;
    bool has_ended;
    char data[RECORD_MAX];
} Flow;

typedef struct {
    gnutls_session_t session;
    int outer, inner;
    Flow in, out;
} Tunnel;

Tls *tls_new(const char *certificate, const char *key, GError **error)
{
    Tls *tls = g_new0(Tls, 1);
    gnutls_certificate_allocate_credentials(&tls->credentials);
    int code = gnutls_certificate_set_x509_key_file(tls->credentials, certificate, key,
                                                    GNUTLS_X509_FMT_PEM);
    if (code >= 0)
        return tls;
    fail(error, ERROR_FAILED, "cannot use the certificate %s with the key %s: %s", certificate, key,
         gnutls_strerror(code));
    tls_free(tls);
    return NULL;
}

void tls_free(Tls *tls)
{
    if (tls)
        gnutls_certificate_free_credentials(tls->credentials);
    g_free(tls);
}

static bool must_wait(ssize_t code)
{
    return code == GNUTLS_E_AGAIN || code == GNUTLS_E_INTERRUPTED;
}

static bool is_holding(const Flow *flow)
{
    return flow->sent < flow->size;
}

static void carry_in(Tunnel *tunnel)
{
    Flow *flow = &tunnel->in;
    if (!is_holding(flow) && !flow->has_ended) {
        ssize_t got = gnutls_record_recv(tunnel->session, flow->data, sizeof flow->data);
        flow->size = (size_t)MAX(got, 0);
        flow->sent = 0;
        flow->has_ended = got <= 0 && !must_wait(got);
        if (flow->has_ended)
            shutdown(tunnel->inner, SHUT_WR);
    }
    ssize_t put = is_holding(flow)
                      ? write(tunnel->inner, flow->data + flow->sent, flow->size - flow->sent)
                      : 0;
    /* A server that reads no more may still have an answer to give. */
    flow->sent = put < 0 && errno != EAGAIN ? flow->size : flow->sent + (size_t)MAX(put, 0);
}

static void carry_out(Tunnel *tunnel)
{
    Flow *flow = &tunnel->out;
    if (!is_holding(flow)) {
        ssize_t got = read(tunnel->inner, flow->data, sizeof flow->data);
        flow->size = (size_t)MAX(got, 0);
        flow->sent = 0;
        flow->has_ended = got == 0 || (got < 0 && errno != EAGAIN);
    }
    ssize_t put = is_holding(flow) ? gnutls_record_send(tunnel->session, flow->data + flow->sent,
                                                        flow->size - flow->sent)
                                   : 0;
    flow->sent += (size_t)MAX(put, 0);
    flow->has_ended |= put < 0 && !must_wait(put);
}

static void carry(void *data)
{
    Tunnel *tunnel = data;
    while (!tunnel->out.has_ended) {
        bool takes = !is_holding(&tunnel->in) && !tunnel->in.has_ended;
        bool gives = is_holding(&tunnel->out);
        short outer = (short)((takes ? POLLIN : 0) | (gives ? POLLOUT : 0));
        short inner = (short)((is_holding(&tunnel->in) ? POLLOUT : 0) | (gives ? 0 : POLLIN));
        struct pollfd fds[] = {{outer ? tunnel->outer : -1, outer, 0},
                               {inner ? tunnel->inner : -1, inner, 0}};
        if (!takes || !gnutls_record_check_pending(tunnel->session))
            io_poll(fds, COUNT(fds), &wait_forever);
        carry_in(tunnel);
        carry_out(tunnel);
    }
    gnutls_bye(tunnel->session, GNUTLS_SHUT_WR);
    shutdown(tunnel->inner, SHUT_RDWR);
}

static bool shake_hands(gnutls_session_t session, int fd)
{
    int code;
    while (must_wait(code = gnutls_handshake(session)))
        io_wait(fd, gnutls_record_get_direction(session) ? POLLOUT : POLLIN, &wait_forever);
    return code == GNUTLS_E_SUCCESS;
}

void tls_serve(const Tls *tls, int fd, TlsService *serve, void *data)
{
    g_autofree Tunnel *tunnel = g_new0(Tunnel, 1);
    gnutls_init(&tunnel->session, GNUTLS_SERVER | GNUTLS_NONBLOCK);
    gnutls_priority_set_direct(tunnel->session, PRIORITIES, NULL);
    gnutls_credentials_set(tunnel->session, GNUTLS_CRD_CERTIFICATE, tls->credentials);
    gnutls_transport_set_int(tunnel->session, fd);
    int pair[2];
    if (shake_hands(tunnel->session, fd) &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0) {
        Workers thread = {0};
        tunnel->outer = fd;
        tunnel->inner = pair[0];
        workers_start(&thread, carry, tunnel);
        serve(data, pair[1]);
        workers_wait(&thread);
        close(pair[0]);
    }
    gnutls_deinit(tunnel->session);
}
