#include "http/transfer.h"

#include "wire/scope.h"

#define CONNECT_TIMEOUT_MS 8000L

/* A bare address needs no pin, and a proxy takes none. */
static struct curl_slist *pin(const char *url, const Way *way)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !way->addresses || way->proxy || g_hostname_is_ip_address(g_uri_get_host(uri)))
        return NULL;
    int usual_port = g_str_equal(g_uri_get_scheme(uri), "https") ? 443 : 80;
    g_autoptr(GString) entry = g_string_new(g_uri_get_host(uri));
    g_string_append_printf(entry, ":%d",
                           g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : usual_port);
    for (guint i = 0; i < way->addresses->len; i++)
        g_string_append_printf(entry, "%c%s", i ? ',' : ':', (char *)way->addresses->pdata[i]);
    return must(curl_slist_append(NULL, entry->str));
}

static void set_text(CURL *easy, CURLoption option, const char *text)
{
    if (text)
        curl_easy_setopt(easy, option,
                         (&(struct curl_blob){(void *)text, strlen(text), CURL_BLOB_COPY}));
}

static void set_trust(CURL *easy, const Way *way)
{
    set_text(easy, CURLOPT_CAINFO_BLOB, way->certificates);
    set_text(easy, CURLOPT_SSLCERT_BLOB, way->own_certificate);
    set_text(easy, CURLOPT_SSLKEY_BLOB, way->own_key);
    if (way->trusts_only_these)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, way->trusts_anybody ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, way->trusts_anybody ? 0L : 2L);
}

void transfer_begin(Transfer *transfer, const char *url, const Way *way)
{
    /* Setting up TLS takes milliseconds, which only an engine that needs it should spend. */
    static gsize ready;
    if (g_once_init_enter(&ready)) {
        curl_global_init(CURL_GLOBAL_DEFAULT);
        g_once_init_leave(&ready, 1);
    }
    transfer_end(transfer);
    if (!transfer->multi)
        transfer->multi = must(curl_multi_init());
    CURL *easy = transfer->easy = must(curl_easy_init());
    transfer->pins = pin(url, way);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(easy, CURLOPT_PROXY, way->proxy ? way->proxy : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_RESOLVE, transfer->pins);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, way->socket);
    set_trust(easy, way);
    curl_multi_add_handle(transfer->multi, easy);
}

void transfer_advance(Transfer *transfer)
{
    int count;
    curl_multi_perform(transfer->multi, &count);
    const CURLMsg *message = curl_multi_info_read(transfer->multi, &count);
    if (message && message->msg == CURLMSG_DONE) {
        transfer->over = true;
        transfer->result = message->data.result;
    }
}

bool transfer_await(Transfer *transfer, const Wait *wait, GError **error)
{
    /* Its words for a proxy's address that it cannot read would repeat the password. */
    bool has_words = *transfer->failure && !strchr(transfer->failure, '@');
    if (transfer->over)
        return fail(error, ERROR_FAILED, "%s",
                    has_words ? transfer->failure : curl_easy_strerror(transfer->result));
    struct curl_waitfd cancel = {.fd = wait->cancel_fd, .events = CURL_WAIT_POLLIN};
    int timeout = wait_timeout(wait);
    curl_multi_poll(transfer->multi, &cancel, cancel.fd >= 0, timeout < 0 ? G_MAXINT : timeout,
                    NULL);
    errno = timeout ? ECANCELED : ETIMEDOUT;
    return (!cancel.revents && timeout != 0) || fail_errno(error, "waiting for its answer");
}

bool transfer_connect(Transfer *transfer, const Wait *wait, GError **error)
{
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    /* What is then written by hand is HTTP/1.1, so TLS must not agree on another version. */
    curl_easy_setopt(transfer->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    do {
        transfer_advance(transfer);
        if (transfer->over && !transfer->result)
            return true;
    } while (transfer_await(transfer, wait, error));
    return false;
}

void transfer_end(Transfer *transfer)
{
    if (transfer->easy)
        curl_multi_remove_handle(transfer->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->pins);
    *transfer = (Transfer){.multi = transfer->multi};
}

void transfer_clear(Transfer *transfer)
{
    transfer_end(transfer);
    if (transfer->multi)
        curl_multi_cleanup(transfer->multi);
}
