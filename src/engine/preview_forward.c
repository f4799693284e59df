#include "engine/preview_forward.h"

#include "engine/offer.h"

#define IDLE_SECONDS 60

typedef struct {
    Preview *preview;
    PreviewProxy *proxy;
} Forwarding;

/* There is no cookie here, so a stranger's name that is pointed at loopback must not get in. */
static void admit(void *data, HttpRequest *request)
{
    Forwarding *forwarding = data;
    const char *host = headers_get(request->headers, "host");
    if (host && g_regex_match_simple("^(localhost|127\\.0\\.0\\.1|\\[::1\\])(:\\d+)?\\z", host,
                                     G_REGEX_RAW, 0)) {
        g_autofree char *origin = g_strconcat("http://", host, NULL);
        forwarding->proxy = preview_admit(forwarding->preview, request, origin);
        return;
    }
    g_autoptr(GError) error = NULL;
    fail(&error, ERROR_FORBIDDEN, "A forwarded preview answers only to the name localhost");
    preview_refuse(request, error);
}

static bool take(void *data, HttpRequest *request, const void *piece, size_t size)
{
    return preview_proxy_send(((Forwarding *)data)->proxy, piece, size);
}

static void handle(void *data, HttpRequest *request)
{
    preview_proxy_answer(((Forwarding *)data)->proxy);
}

static void finish(void *data, HttpRequest *request)
{
    g_clear_pointer(&((Forwarding *)data)->proxy, preview_proxy_free);
}

bool preview_forward(Preview *preview, const Caller *caller, GError **error)
{
    static const HttpService service = {G_MAXSIZE, IDLE_SECONDS, admit, handle, finish, take};
    int near = offer_stream(caller, STREAM_DUPLEX, "the connection", error);
    if (near < 0)
        return false;
    http_serve(near, &service, &(Forwarding){preview});
    return true;
}
