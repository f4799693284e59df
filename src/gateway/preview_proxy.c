#include "gateway/preview_proxy.h"

#include "base/threads.h"
#include "gateway/preview_answer.h"
#include "gateway/tunnel.h"
#include "wire/scope.h"

#define BROWSER_PATIENCE_MS 30000

struct PreviewProxy {
    HttpRequest *request;
    ProxySpec spec;
    char *origin;
    int unwanted;  /* The preview has ended, or the browser has gone. */
    Buffer unsent; /* To the app. */
    bool sends_chunks;
    PreviewAnswer answer;
    bool is_over; /* Nothing more of the answer is to be read. */
};

static Headers *text_headers(void)
{
    Headers *headers = headers_new();
    headers_add(headers, "content-type", "text/plain; charset=utf-8");
    headers_add(headers, "cache-control", "no-store");
    return headers;
}

void preview_refuse(HttpRequest *request, const GError *error)
{
    g_autoptr(Headers) headers = text_headers();
    g_autofree char *body = g_strconcat(error->message, ".\n", NULL);
    http_respond(request,
                 error_is(error, ERROR_INVALID)     ? 400
                 : error_is(error, ERROR_FORBIDDEN) ? 403
                                                    : 503,
                 headers, body);
}

PreviewProxy *preview_proxy_new(HttpRequest *request, const ProxySpec *spec)
{
    PreviewProxy *proxy = g_new(PreviewProxy, 1);
    *proxy = (PreviewProxy){request, *spec, g_strdup(spec->view.origin),
                            flag_either(spec->ended, request->hangup_fd)};
    proxy->sends_chunks = headers_get(request->headers, "transfer-encoding") != NULL;
    proxy->answer = (PreviewAnswer){{proxy->origin, spec->view.port},
                                    g_str_equal(request->method, "HEAD"),
                                    preview_asks_for_websocket(request),
                                    http_takes_chunks(request)};
    g_autoptr(GString) head = preview_request_head(request, &spec->view);
    put_bytes(&proxy->unsent, head->str, head->len);
    request->is_streamed = true;
    return proxy;
}

void preview_proxy_free(PreviewProxy *proxy)
{
    if (!proxy)
        return;
    close(proxy->spec.app);
    close(proxy->unwanted);
    buffer_clear(&proxy->unsent);
    preview_answer_clear(&proxy->answer);
    proxy->spec.done(proxy->spec.data);
    g_free(proxy->origin);
    g_free(proxy);
}

/* An answer that has begun is only cut, which the browser can tell. */
static void give_up(PreviewProxy *proxy, unsigned status, const char *why)
{
    HttpRequest *request = proxy->request;
    proxy->is_over = true;
    /* A port that closes with its preview stops reading, which looks as if the browser had left. */
    if (request->status ||
        (flag_is_raised(request->hangup_fd) && !flag_is_raised(proxy->spec.ended)))
        return;
    g_autoptr(Headers) headers = text_headers();
    http_begin(request, status, headers);
    http_write(request, why, strlen(why));
    http_end(request);
}

static void give_up_waiting(PreviewProxy *proxy)
{
    if (errno == ETIMEDOUT)
        give_up(proxy, 504, "The app has not answered in time.\n");
    else
        give_up(proxy, 502, "The preview has ended.\n");
}

static void pass_answer(PreviewProxy *proxy)
{
    PreviewAnswer *answer = &proxy->answer;
    uint8_t chunk[32 << 10];
    ssize_t got = read(proxy->spec.app, chunk, sizeof chunk);
    if (got < 0 && errno == EAGAIN)
        return;
    auto_buffer Buffer out = {0};
    bool is_fit = got <= 0 || preview_answer_feed(answer, (Reader){chunk, (size_t)got}, &out);
    if (got <= 0 && !flag_is_raised(proxy->spec.ended))
        preview_answer_end(answer, &out);
    Wait wait = wait_for(BROWSER_PATIENCE_MS, proxy->unwanted);
    proxy->is_over = (out.size && !io_write(http_take_socket(proxy->request, answer->status),
                                            out.data, out.size, &wait)) ||
                     answer->is_complete;
    if (!is_fit)
        give_up(proxy, 502, "The app's answer is not HTTP, or its head is too large.\n");
    else if (got <= 0)
        give_up(proxy, 502, "The app closed the connection without an answer.\n");
}

/* An app may answer while it is still reading, and read no more until that has been taken. */
static void flush(PreviewProxy *proxy)
{
    Buffer *unsent = &proxy->unsent;
    Wait wait = wait_for(APP_PATIENCE_MS, proxy->unwanted);
    while (unsent->size && !proxy->is_over) {
        struct pollfd app = {proxy->spec.app, POLLIN | POLLOUT, 0};
        if (!io_poll(&app, 1, &wait))
            give_up_waiting(proxy);
        else if (app.revents & ~POLLOUT)
            pass_answer(proxy);
        ssize_t put = app.revents & POLLOUT ? write(app.fd, unsent->data, unsent->size) : 0;
        buffer_consume(unsent, put < 0 && errno != EAGAIN ? unsent->size : (size_t)MAX(put, 0));
    }
}

bool preview_proxy_send(PreviewProxy *proxy, const void *piece, size_t size)
{
    (proxy->sends_chunks ? put_chunk : put_bytes)(&proxy->unsent, piece, size);
    flush(proxy);
    return !proxy->is_over;
}

void preview_proxy_answer(PreviewProxy *proxy)
{
    preview_proxy_send(proxy, "", 0);
    Wait for_head = wait_for(APP_PATIENCE_MS, proxy->unwanted);
    Wait for_body = {NO_DEADLINE, proxy->unwanted};
    while (!proxy->is_over && proxy->answer.status != STATUS_SWITCHING)
        if (io_wait(proxy->spec.app, POLLIN, proxy->answer.status ? &for_body : &for_head))
            pass_answer(proxy);
        else
            give_up_waiting(proxy);
    if (!proxy->is_over)
        tunnel_run(proxy->spec.app, http_take_socket(proxy->request, STATUS_SWITCHING),
                   &(Buffer){0}, NULL, &for_body);
}
