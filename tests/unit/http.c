#include <sys/socket.h>

#include "base/threads.h"
#include "http/client.h"
#include "http/listener.h"
#include "unit.h"
#include "wire/scope.h"

static void answer_with_hints(void *data)
{
    static const char answer[] = "HTTP/1.1 103 Early Hints\r\nlink: </a>\r\nx-both: early\r\n\r\n"
                                 "HTTP/1.1 200 OK\r\nx-both: final\r\ncontent-length: 0\r\n\r\n";
    const Listener *listener = data;
    char address[INET6_ADDRSTRLEN], request[4096];
    g_assert_true(io_wait(listener->fd, POLLIN, &wait_forever));
    auto_close int fd = listener_accept(listener, address);
    g_assert_cmpint(io_read(fd, request, sizeof request, &wait_forever), >, 0);
    g_assert_true(io_write(fd, answer, strlen(answer), &wait_forever));
}

TEST(an_interim_answer_leaves_no_header_in_the_final_one)
{
    Listener listener;
    Workers server = {0};
    g_assert_true(listener_open("127.0.0.1", 0, false, &listener, NULL));
    workers_start(&server, answer_with_hints, &listener);

    g_autofree char *url = url_of_server("127.0.0.1", listener.port, false);
    g_autoptr(Headers) none = headers_new();
    g_autoptr(HttpClient) client = http_client_new();
    g_assert_true(
        http_client_send(client, &(HttpCall){url, none, .way = &(Way){0}}, &wait_forever, NULL));
    g_assert_cmpuint(http_client_status(client), ==, 200);
    g_assert_null(headers_get(http_client_headers(client), "link"));
    g_assert_cmpstr(headers_get(http_client_headers(client), "x-both"), ==, "final");
    workers_wait(&server);
    close(listener.fd);
}
