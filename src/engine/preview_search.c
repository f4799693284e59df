#include "engine/preview_search.h"

#include "base/string_sets.h"
#include "gateway/preview_answer.h"
#include "sandbox/dial.h"
#include "wire/scope.h"

#define PROBES_MAX 32
#define RETRY_MS 500
#define PORTS_SHOWN 8
/* How long a port with a page is waited for, once another has answered. */
#define GRACE_MS 2000

typedef struct {
    guint16 port;
    int fd; /* -1 unless it is being asked. */
    gint64 ask_at;
    PreviewAnswer answer;
} Probe;

struct PortSearch {
    Sandbox *sandbox;
    guint16 wanted;
    GArray *before;
    Probe probes[PROBES_MAX];
    size_t count;
    guint16 fallback;
    gint64 fallback_at;
};

PortSearch *port_search_new(Sandbox *sandbox, guint16 wanted, const Wait *wait)
{
    PortSearch *search = g_new0(PortSearch, 1);
    search->sandbox = sandbox;
    search->wanted = wanted;
    search->before = sandbox_list_ports(sandbox, wait);
    return search;
}

static void probe_end(Probe *probe)
{
    close_fd(&probe->fd);
    preview_answer_clear(&probe->answer);
    probe->ask_at = now_ms() + RETRY_MS;
}

void port_search_free(PortSearch *search)
{
    if (!search)
        return;
    for (size_t i = 0; i < search->count; i++)
        probe_end(&search->probes[i]);
    g_array_unref(search->before);
    g_free(search);
}

static bool is_new(const PortSearch *search, guint16 port)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->probes[i].port == port)
            return false;
    for (guint i = 0; port != search->wanted && i < search->before->len; i++)
        if (g_array_index(search->before, guint16, i) == port)
            return false;
    return port != 0;
}

/* The last place is kept for the port that is wanted. */
static void add_probes(PortSearch *search, const Wait *wait)
{
    g_autoptr(GArray) ports = sandbox_list_ports(search->sandbox, wait);
    for (guint i = 0; i < ports->len; i++) {
        guint16 port = g_array_index(ports, guint16, i);
        if (search->count + (port != search->wanted) < PROBES_MAX && is_new(search, port))
            search->probes[search->count++] = (Probe){port, -1};
    }
}

static void ask(Probe *probe, Sandbox *sandbox)
{
    g_autofree char *request = g_strdup_printf("GET / HTTP/1.1\r\nHost: localhost:%u\r\nAccept: "
                                               "text/html,*/*\r\nConnection: close\r\n\r\n",
                                               probe->port);
    probe->fd = sandbox_dial(sandbox, probe->port);
    probe->answer = (PreviewAnswer){{"", probe->port}};
    if (!io_write(probe->fd, request, strlen(request), &(Wait){0, -1}))
        probe_end(probe);
}

/* Returns whether the head of an answer has come. */
static bool listen_to(Probe *probe)
{
    uint8_t chunk[ANSWER_HEAD_MAX];
    ssize_t got = read(probe->fd, chunk, sizeof chunk);
    if (got < 0 && errno == EAGAIN)
        return false;
    auto_buffer Buffer unused = {0};
    if (got <= 0 || !preview_answer_feed(&probe->answer, (Reader){chunk, (size_t)got}, &unused) ||
        probe->answer.status)
        probe_end(probe);
    return probe->answer.status;
}

static bool has_page(const PreviewAnswer *answer)
{
    return answer->status < 400 && (answer->is_html || answer->status >= 300);
}

guint16 port_search_step(PortSearch *search, const Wait *wait)
{
    add_probes(search, wait);
    for (Probe *probe = search->probes; probe < search->probes + search->count; probe++) {
        if (probe->answer.status || (search->wanted && probe->port != search->wanted))
            continue;
        if (probe->fd < 0 && now_ms() >= probe->ask_at)
            ask(probe, search->sandbox);
        if (probe->fd < 0 || !listen_to(probe))
            continue;
        if (search->wanted || has_page(&probe->answer))
            return probe->port;
        if (!search->fallback)
            search->fallback_at = now_ms() + GRACE_MS;
        /* A port that the kernel has picked is the least likely. */
        if (!search->fallback || probe->port < search->fallback)
            search->fallback = probe->port;
    }
    return now_ms() >= search->fallback_at ? search->fallback : 0;
}

char *port_search_explain(const PortSearch *search)
{
    g_autoptr(GPtrArray) ports = string_list_new();
    for (size_t i = 0; i < search->count; i++)
        g_ptr_array_add(ports, g_strdup_printf("%u", search->probes[i].port));
    g_autofree char *list = string_list_summary(ports, PORTS_SHOWN);
    if (!ports->len)
        return g_strdup("It has opened no port");
    return search->wanted
               ? g_strdup_printf("It was asked on port %u, and has opened %s", search->wanted, list)
               : g_strdup_printf("It speaks no plain HTTP at localhost on what it has opened: %s",
                                 list);
}
