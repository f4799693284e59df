#include "http/dial.h"

#include <fcntl.h>
#include <netdb.h>

#include "base/string_sets.h"
#include "base/threads.h"
#include "http/transfer.h"
#include "wire/scope.h"

/* getaddrinfo cannot be cancelled, so it gets a thread that can be abandoned. */
#define RESOLUTIONS_MAX 1024
#define ADDRESSES_MAX 16

static int resolutions;

typedef struct {
    char *name;
    int done; /* A flag. What is below may be read once it is raised. */
    int code;
    struct addrinfo *found;
} Resolution;

static void resolution_clear(void *data)
{
    Resolution *resolution = data;
    g_free(resolution->name);
    close(resolution->done);
    g_clear_pointer(&resolution->found, freeaddrinfo);
    g_atomic_int_add(&resolutions, -1);
}

static void resolution_unref(Resolution *resolution)
{
    g_atomic_rc_box_release_full(resolution, resolution_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resolution, resolution_unref)

static void *resolve(void *data)
{
    g_autoptr(Resolution) resolution = data;
    resolution->code = getaddrinfo(
        resolution->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &resolution->found);
    flag_raise(resolution->done);
    return NULL;
}

static GPtrArray *list_addresses(const struct addrinfo *each)
{
    GPtrArray *addresses = string_list_new();
    for (char text[NI_MAXHOST]; each && addresses->len < ADDRESSES_MAX; each = each->ai_next)
        if (getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, NULL, 0,
                        NI_NUMERICHOST) == 0)
            g_ptr_array_add(addresses,
                            g_strdup_printf(each->ai_family == AF_INET6 ? "[%s]" : "%s", text));
    return addresses;
}

GPtrArray *dial_resolve(const char *name, const Wait *wait, GError **error)
{
    g_autoptr(Resolution) resolution = g_atomic_rc_box_new0(Resolution);
    name += *name == '[';
    *resolution = (Resolution){.name = g_strndup(name, strcspn(name, "]")), .done = flag_new()};
    pthread_t thread;
    Resolution *theirs = g_atomic_rc_box_acquire(resolution);
    int refusal = g_atomic_int_add(&resolutions, 1) < RESOLUTIONS_MAX
                      ? pthread_create(&thread, NULL, resolve, theirs)
                      : EAGAIN;
    if (refusal)
        resolution_unref(theirs);
    else
        pthread_detach(thread);

    if (refusal ? !refuse(refusal) : !io_wait(resolution->done, POLLIN, wait))
        fail_errno(error, "looking up its address");
    else if (resolution->code)
        fail(error, ERROR_NOT_FOUND, "%s%s", gai_strerror(resolution->code),
             resolution->code == EAI_AGAIN ? ". Behind a proxy, set HTTPS_PROXY" : "");
    else
        return list_addresses(resolution->found);
    return NULL;
}

static int connect_only(const char *url, const Way *way, const Wait *wait, GError **error)
{
    g_auto(Transfer) transfer = {0};
    transfer_begin(&transfer, url, way);
    if (!transfer_connect(&transfer, wait, error))
        return -1;
    curl_socket_t theirs = -1;
    curl_easy_getinfo(transfer.easy, CURLINFO_ACTIVESOCKET, &theirs);
    int fd = fcntl(theirs, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        fail_errno(error, "cannot keep the connection");
    return fd;
}

int dial(const char *host, guint16 port, const Way *way, const Wait *wait, GError **error)
{
    /* The socket would carry the proxy's TLS, and not the sandbox's bytes. */
    if (way->proxy && g_str_has_prefix(way->proxy, "https://")) {
        fail(error, ERROR_FAILED,
             "Paddock takes proxies at http:// and socks5://, but not https://");
        return -1;
    }
    g_autofree char *url = g_strdup_printf("http://%s:%u", host, port);
    return connect_only(url, &(Way){.proxy = way->proxy, .addresses = way->addresses}, wait, error);
}

int dial_proxy(const char *proxy, const Wait *wait, GError **error)
{
    return connect_only(proxy, &(Way){0}, wait, error);
}
