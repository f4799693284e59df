#include "http/server.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/epoll.h>

#include "wire/io.h"
#include "wire/scope.h"

#define STRANGER_IDLE_SECONDS 10
#define HEAD_MAX ((size_t)64 << 10)
/* Each item of a query takes some of that room, and with none left libmicrohttpd cannot even
 * refuse. */
#define QUERY_ITEMS_MAX 400
#define TOO_MANY_ITEMS                                                                             \
    "HTTP/1.1 414 URI Too Long\r\nconnection: close\r\ncontent-type: text/plain\r\n\r\n"           \
    "The query has too many parameters.\n"
#define STALL_MS 30000
#define PIECE_MAX ((size_t)16 << 10)

typedef struct {
    const HttpService *service;
    void *data;
    int hangup_fd;
    HttpExchange *exchange; /* The latest. libmicrohttpd does not report every end. */
} Connection;

struct HttpExchange {
    HttpRequest request;
    char *target;
    struct MHD_Connection *connection;
    bool responded;
    int fd; /* Once the handler writes by itself. */
    bool has_chunks;
};

typedef struct {
    HttpBodyReader *read;
    void *data;
    GDestroyNotify done;
} Body;

static void queue(HttpRequest *request, unsigned status, Headers *headers,
                  struct MHD_Response *response)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        MHD_add_response_header(response, name, value);
    request->status = status;
    request->exchange->responded =
        MHD_queue_response(request->exchange->connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
}

void http_respond_bytes(HttpRequest *request, unsigned status, Headers *headers, const void *body,
                        size_t size)
{
    queue(request, status, headers,
          must(MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY)));
}

void http_respond(HttpRequest *request, unsigned status, Headers *headers, const char *body)
{
    http_respond_bytes(request, status, headers, body, strlen(body));
}

void http_respond_static(HttpRequest *request, unsigned status, Headers *headers, const void *body,
                         size_t size)
{
    queue(request, status, headers,
          must(MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_PERSISTENT)));
}

static ssize_t read_body(void *data, uint64_t position, char *buffer, size_t size)
{
    const Body *body = data;
    ssize_t got = body->read(body->data, buffer, size);
    if (got < 0)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    return got ? got : MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_body(void *data)
{
    g_autofree Body *body = data;
    body->done(body->data);
}

void http_respond_streamed(HttpRequest *request, unsigned status, Headers *headers,
                           HttpBodyReader *read, void *data, GDestroyNotify done)
{
    Body *body = g_new(Body, 1);
    *body = (Body){read, data, done};
    queue(request, status, headers,
          must(MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_MAX, read_body, body,
                                                 free_body)));
}

static bool write_all(int fd, const char *bytes, size_t size)
{
    for (size_t sent = 0; sent < size; sent += PIECE_MAX)
        if (!io_write(fd, bytes + sent, MIN(size - sent, PIECE_MAX),
                      &(Wait){now_ms() + STALL_MS, -1})) {
            shutdown(fd, SHUT_RDWR);
            return false;
        }
    return true;
}

int http_take_socket(HttpRequest *request, unsigned status)
{
    HttpExchange *exchange = request->exchange;
    request->status = status;
    exchange->fd = MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                       ->connect_fd;
    return exchange->fd;
}

bool http_takes_chunks(const HttpRequest *request)
{
    return request->exchange->has_chunks;
}

static void write_head(HttpRequest *request, unsigned status, Headers *headers, const char *more)
{
    int fd = http_take_socket(request, status);
    g_autoptr(GString) head = g_string_new(NULL);
    g_string_printf(head, "HTTP/1.1 %u %s\r\n", status, MHD_get_reason_phrase_for(status));
    headers_print(headers, head);
    g_string_append_printf(head, "%s\r\n", more);
    write_all(fd, head->str, head->len);
}

int http_switch(HttpRequest *request, Headers *headers)
{
    write_head(request, MHD_HTTP_SWITCHING_PROTOCOLS, headers, "");
    return request->exchange->fd;
}

void http_begin(HttpRequest *request, unsigned status, Headers *headers)
{
    write_head(request, status, headers,
               request->exchange->has_chunks ? "connection: close\r\ntransfer-encoding: chunked\r\n"
                                             : "connection: close\r\n");
}

static bool write_chunk(const HttpExchange *exchange, const void *bytes, size_t size)
{
    if (!exchange->has_chunks)
        return write_all(exchange->fd, bytes, size);
    g_autoptr(GString) chunk = g_string_sized_new(size + 32);
    g_string_printf(chunk, "%zx\r\n", size);
    g_string_append(g_string_append_len(chunk, bytes, (gssize)size), "\r\n");
    return write_all(exchange->fd, chunk->str, chunk->len);
}

bool http_write(HttpRequest *request, const void *bytes, size_t size)
{
    return !size || write_chunk(request->exchange, bytes, size);
}

bool http_can_write(const HttpRequest *request)
{
    return poll(&(struct pollfd){request->exchange->fd, POLLOUT, 0}, 1, 0) > 0;
}

void http_end(HttpRequest *request)
{
    write_chunk(request->exchange, "", 0);
}

static void refuse_request(HttpRequest *request, unsigned status, const char *why)
{
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "text/plain");
    http_respond(request, status, headers, why);
}

static enum MHD_Result add_header(void *data, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    HttpRequest *request = data;
    if (strpbrk(name, " \t") && !request->exchange->responded)
        refuse_request(request, MHD_HTTP_BAD_REQUEST, "A header's name holds a space.\n");
    headers_add(request->headers, name, value ? value : "");
    return MHD_YES;
}

/* libmicrohttpd accepts requests whose length can be read in two ways. */
static void check_length(HttpRequest *request)
{
    const char *length = headers_get(request->headers, "content-length");
    if (!length)
        return;
    if (headers_get(request->headers, "transfer-encoding") ||
        !g_ascii_string_to_unsigned(length, 10, 0, G_MAXUINT64, &request->length, NULL))
        refuse_request(request, MHD_HTTP_BAD_REQUEST, "The request's length is ambiguous.\n");
    else if (request->length > request->body_max)
        refuse_request(request, MHD_HTTP_CONTENT_TOO_LARGE, "The request is too large.\n");
}

static void admit(const Connection *connection, HttpExchange *exchange, const char *method)
{
    HttpRequest *request = &exchange->request;
    *request = (HttpRequest){
        .method = method,
        .target = exchange->target,
        .headers = headers_new(),
        .body_max = connection->service->body_max,
        .body = g_byte_array_new(),
        .hangup_fd = connection->hangup_fd,
        .exchange = exchange,
    };
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, add_header, request);
    if (!exchange->responded)
        check_length(request);
    if (!exchange->responded)
        connection->service->admit(connection->data, request);
    if (!exchange->responded)
        MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                  connection->service->idle_seconds);
}

/* Called for the head, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *peer, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **state)
{
    const Connection *connection = data;
    HttpExchange *exchange = *state;
    if (!exchange)
        return MHD_NO;
    HttpRequest *request = &exchange->request;
    if (!request->method) {
        exchange->has_chunks = !g_str_equal(version, MHD_HTTP_VERSION_1_0);
        admit(connection, exchange, method);
        return MHD_YES;
    }
    if (*piece_size && request->is_streamed) {
        bool wants_more = connection->service->take(connection->data, request, piece, *piece_size);
        *piece_size = 0;
        return wants_more ? MHD_YES : MHD_NO;
    }
    if (*piece_size) {
        /* No answer can be queued in the middle of a chunked body, so the connection ends. */
        if (request->body->len + *piece_size > request->body_max)
            return MHD_NO;
        g_byte_array_append(request->body, (const guint8 *)piece, (guint)*piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (!exchange->responded)
        connection->service->handle(connection->data, request);
    return exchange->responded ? MHD_YES : MHD_NO;
}

/* This is the one callback that sees the target before it is decoded and cut at %00. */
static void *on_target(void *data, const char *target, struct MHD_Connection *peer)
{
    size_t items = 1;
    for (const char *at = target; at && (at = strchr(at, '&')); at++)
        items++;
    if (items > QUERY_ITEMS_MAX) {
        int fd = MHD_get_connection_info(peer, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        write_all(fd, TOO_MANY_ITEMS, strlen(TOO_MANY_ITEMS));
        shutdown(fd, SHUT_WR);
        return NULL;
    }
    HttpExchange *exchange = ((Connection *)data)->exchange = g_new0(HttpExchange, 1);
    exchange->target = g_strdup(target ? target : "");
    exchange->connection = peer;
    return exchange;
}

static void on_completed(void *data, struct MHD_Connection *peer, void **state,
                         enum MHD_RequestTerminationCode code)
{
    Connection *connection = data;
    g_autofree HttpExchange *exchange = g_steal_pointer(&connection->exchange);
    *state = NULL;
    if (!exchange)
        return;
    if (connection->service->finish)
        connection->service->finish(connection->data, &exchange->request);
    g_clear_pointer(&exchange->request.headers, g_hash_table_unref);
    g_clear_pointer(&exchange->request.body, g_byte_array_unref);
    g_free(exchange->target);
}

static int watch_hangup(int fd)
{
    int watcher = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(watcher, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLRDHUP}) < 0)
        close_fd(&watcher);
    return watcher;
}

static bool is_open(struct MHD_Daemon *daemon)
{
    return MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections > 0;
}

/* A daemon with no threads and no listener is cheap, so each connection has its own. */
void http_serve(int fd, const HttpService *service, void *data)
{
    auto_close int hangup_fd = watch_hangup(fd);
    Connection connection = {service, data, hangup_fd};
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, on_request, &connection,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, &connection, MHD_OPTION_NOTIFY_COMPLETED,
        on_completed, &connection, MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEAD_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)STRANGER_IDLE_SECONDS,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    struct sockaddr_in nowhere = {.sin_family = AF_INET};
    if (!daemon || hangup_fd < 0 || !io_set_nonblocking(fd))
        close(fd);
    else if (MHD_add_connection(daemon, fd, (struct sockaddr *)&nowhere, sizeof nowhere) == MHD_YES)
        for (int wait = 0; MHD_run_wait(daemon, wait) == MHD_YES && is_open(daemon); wait = -1)
            continue;
    if (daemon)
        MHD_stop_daemon(daemon);
    on_completed(&connection, NULL, &(void *){0}, MHD_REQUEST_TERMINATED_WITH_ERROR);
}
