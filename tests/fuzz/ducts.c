#include "ducts.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/files.h"
#include "base/threads.h"
#include "http/outgoing.h"
#include "provider/docker/pull.h"
#include "provider/remote/duct.h"

#define HEAD_END "\r\n\r\n"
#define KEY "sec-websocket-key: "
#define SWITCHED "HTTP/1.1 101 OK\r\nsec-websocket-accept: PROOF" HEAD_END

/* It answers one request. */
typedef struct {
    Scratch *folder;
    Service *service;
    int listener;
    char *head; /* PROOF in it stands for a WebSocket's. */
    Reader rest;
    Workers thread;
} Server;

static void serve(void *data)
{
    const Server *server = data;
    auto_close int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    g_autoptr(GString) request = g_string_new(NULL), answer = g_string_new(server->head);
    for (char chunk[1024]; !strstr(request->str, HEAD_END);) {
        ssize_t got = io_read(fd, chunk, sizeof chunk, &wait_forever);
        g_assert_cmpint(got, >, 0);
        g_string_append_len(request, chunk, got);
    }
    const char *line = strstr(request->str, KEY);
    g_autofree char *key = line ? g_strndup(line + strlen(KEY), 24) : g_strdup("");
    g_autofree char *proof = websocket_proof(key);
    g_string_replace(answer, "PROOF", proof, 1);
    g_string_append_len(answer, (const char *)server->rest.at, (gssize)server->rest.left);
    pair_say(&(Pair){-1, fd}, answer->str, answer->len);
    shutdown(fd, SHUT_WR);
    g_string_free(drain(fd), TRUE);
}

static Server *server_saying(const char *head, Reader rest)
{
    Server *server = g_new(Server, 1);
    *server = (Server){must(scratch_new(g_get_tmp_dir(), NULL)),
                       service_new("It", "http://localhost", NULL),
                       socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), g_strdup(head), rest};
    struct sockaddr_un address = {AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", server->folder->path);
    server->service->way.socket = g_strdup(address.sun_path);
    g_assert_no_errno(bind(server->listener, (struct sockaddr *)&address, sizeof address));
    g_assert_no_errno(listen(server->listener, 1));
    workers_start(&server->thread, serve, server);
    return server;
}

/* Its client must have hung up. */
static void server_free(Server *server)
{
    workers_wait(&server->thread);
    close(server->listener);
    service_free(server->service);
    scratch_free(server->folder);
    g_free(server->head);
    g_free(server);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* The status is the three digits, and after a switch all that follows the head is left to read. */
void try_head(Reader input)
{
    g_autoptr(Server) server = server_saying("", input);
    const Service *service = server->service;
    g_autoptr(Outgoing) outgoing =
        must(outgoing_open(service->url, &service->way, &wait_forever, NULL));
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    bool wants_proof = input.left % 4 == 3;
    unsigned status =
        wants_proof ? outgoing_upgrade(outgoing, "/", service->headers, body, &wait_forever, &error)
                    : outgoing_take_over(outgoing, "/", service->headers, "{}", body, &wait_forever,
                                         &error);
    if (!explained(status, &error))
        return;
    g_autofree char *line = g_strdup_printf("\\AHTTP/1\\.[01] %u[ \\r]", status),
                    *text = text_of(input);
    g_assert_true(status >= 100 && status < 600 && matches(line, text));
    take_skip(&input, (size_t)(strstr(text, HEAD_END) - text) + strlen(HEAD_END));
    if (status != 101) {
        g_assert_true(begins(input, reader_of_text(body)));
        explained(rest_fail(service, status, body->str, &error), &error);
        return;
    }
    g_assert_false(wants_proof);
    for (char chunk[1024]; input.left;) {
        ssize_t got = io_read(outgoing_socket(outgoing), chunk, sizeof chunk, &wait_forever);
        g_assert_true(got > 0 && begins(input, (Reader){(const uint8_t *)chunk, (size_t)got}));
        take_skip(&input, (size_t)got);
    }
}

/* The complaints come after it. */
static void assert_output_is(Duct *duct, const GString *expected)
{
    g_autoptr(GString) said = must(duct_converse(duct, NULL, &wait_forever, NULL));
    g_assert_true(begins(reader_of_text(said), reader_of_text(expected)));
}

void try_pieces(Reader input)
{
    g_autoptr(GString) expected = g_string_new(NULL);
    for (Reader in = input; in.left >= 8;) {
        size_t size =
            (size_t)in.at[4] << 24 | (size_t)in.at[5] << 16 | (size_t)in.at[6] << 8 | in.at[7];
        const uint8_t *piece = in.at;
        if (!take_skip(&in, 8 + size))
            break;
        g_string_append_len(expected, (const char *)piece + 8, *piece == 1 ? (gssize)size : 0);
    }
    g_autoptr(Server) server = server_saying(SWITCHED, input);
    g_autoptr(Duct) duct =
        must(duct_to_hijacked(server->service, "/", json_null(), &wait_forever, NULL));
    assert_output_is(duct, expected);
}

GString *messages_in(Reader bytes, bool is_client, WebSocketReceiver *collect)
{
    GString *all = g_string_new(NULL);
    g_auto(Pair) peer = pair_saying(bytes);
    g_autoptr(WebSocket) socket = websocket_new(peer.near, is_client, collect, all);
    while (websocket_step(socket, true))
        continue;
    /* Or it would wait for room for its pongs, which nobody reads. */
    websocket_hang_up(socket);
    return all;
}

static void collect_output(void *all, bool is_text, const void *bytes, size_t size)
{
    if (size && *(const char *)bytes == 1)
        g_string_append_len(all, (const char *)bytes + 1, (gssize)size - 1);
}

void try_channels(Reader input)
{
    g_autoptr(GString) expected = messages_in(input, true, collect_output);
    g_autoptr(Server) server = server_saying(SWITCHED, input);
    g_autoptr(Duct) duct = must(duct_to_channels(server->service, "/", NULL, &wait_forever, NULL));
    assert_output_is(duct, expected);
}

static void on_progress(void *data, const char *text)
{
    assert_printable(text, "");
}

void try_pull(Reader input)
{
    g_autofree char *head =
        g_strdup_printf("HTTP/1.1 200 OK\r\ncontent-length: %zu" HEAD_END, input.left);
    g_autoptr(Server) server = server_saying(head, input);
    g_autofree char *no_logins = g_strconcat("DOCKER_CONFIG=", server->folder->path, NULL);
    g_autoptr(GError) error = NULL;
    explained(image_pull(server->service, STRV(no_logins), "image", &(Progress){on_progress},
                         &wait_forever, &error),
              &error);
}
