#include "http/client.h"

#include <curl/curl.h>
#include <string.h>

#include "wire/bytes.h"
#include "wire/scope.h"

#define CONNECT_TIMEOUT_MS 8000L
#define HEAD_MAX ((size_t)256 << 10)

struct HttpClient {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *sent_headers;
    char failure[CURL_ERROR_SIZE];

    Headers *headers;
    size_t head_size;
    long status; /* Set when the final head is complete. */
    Buffer body; /* Received, and not yet read. */
    bool over;
    CURLcode result;
};

HttpClient *http_client_new(void)
{
    /* Setting up TLS takes milliseconds, which only an engine that needs it should spend. */
    static gsize ready;
    if (g_once_init_enter(&ready)) {
        curl_global_init(CURL_GLOBAL_DEFAULT);
        g_once_init_leave(&ready, 1);
    }
    HttpClient *client = g_new0(HttpClient, 1);
    client->multi = must(curl_multi_init());
    client->headers = headers_new();
    return client;
}

void http_client_finish(HttpClient *client)
{
    if (client->easy)
        curl_multi_remove_handle(client->multi, client->easy);
    curl_easy_cleanup(client->easy);
    curl_slist_free_all(client->sent_headers);
    g_hash_table_remove_all(client->headers);
    buffer_clear(&client->body);
    *client = (HttpClient){.multi = client->multi, .headers = client->headers};
}

void http_client_free(HttpClient *client)
{
    if (!client)
        return;
    http_client_finish(client);
    curl_multi_cleanup(client->multi);
    g_hash_table_unref(client->headers);
    g_free(client);
}

static size_t on_header(char *bytes, size_t one, size_t size, void *data)
{
    HttpClient *client = data;
    g_autofree char *line = g_strchomp(g_strndup(bytes, size));
    char *colon = strchr(line, ':');
    if (colon) {
        *colon = '\0';
        headers_add(client->headers, line, g_strchug(colon + 1));
    } else if (!*line) {
        long status = 0;
        curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
        client->status = status >= 200 ? status : 0;
    }
    client->head_size += size;
    return client->head_size <= HEAD_MAX ? size : 0;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data)
{
    put_bytes(&((HttpClient *)data)->body, bytes, size);
    return size;
}

/* Runs the transfer until it has a head or, with `for_body`, something to read. */
static bool advance(HttpClient *client, bool for_body, const Wait *wait, GError **error)
{
    for (;;) {
        int count;
        curl_multi_perform(client->multi, &count);
        const CURLMsg *message = curl_multi_info_read(client->multi, &count);
        if (message && message->msg == CURLMSG_DONE) {
            client->over = true;
            client->result = message->data.result;
        }
        if (for_body ? client->body.size > 0 : client->status > 0)
            return true;
        if (client->over)
            return (for_body && client->result == CURLE_OK) ||
                   fail(error, ERROR_FAILED, "%s",
                        *client->failure ? client->failure : curl_easy_strerror(client->result));

        struct curl_waitfd cancel = {.fd = wait->cancel_fd, .events = CURL_WAIT_POLLIN};
        int timeout = wait_timeout(wait);
        curl_multi_poll(client->multi, &cancel, cancel.fd >= 0, timeout < 0 ? G_MAXINT : timeout,
                        NULL);
        errno = timeout ? ECANCELED : ETIMEDOUT;
        if (cancel.revents || timeout == 0)
            return fail_errno(error, "waiting for its answer");
    }
}

static struct curl_slist *header_lines(Headers *headers)
{
    /* An empty Expect saves a round trip before a large body. */
    struct curl_slist *lines = must(curl_slist_append(NULL, "Expect:"));
    GHashTableIter each;
    g_hash_table_iter_init(&each, headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);) {
        g_autofree char *line = g_strconcat(name, ": ", value, NULL);
        lines = must(curl_slist_append(lines, line));
    }
    return lines;
}

bool http_client_post(HttpClient *client, const char *url, Headers *headers, const GByteArray *body,
                      const Wait *wait, GError **error)
{
    http_client_finish(client);
    CURL *easy = client->easy = must(curl_easy_init());
    client->sent_headers = header_lines(headers);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->failure);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->sent_headers);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body->len ? (const char *)body->data : "");
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    curl_multi_add_handle(client->multi, easy);
    return advance(client, false, wait, error);
}

unsigned http_client_status(const HttpClient *client)
{
    return (unsigned)client->status;
}

Headers *http_client_headers(const HttpClient *client)
{
    return client->headers;
}

ssize_t http_client_read(HttpClient *client, char *buffer, size_t size, const Wait *wait,
                         GError **error)
{
    if (!client->body.size && !advance(client, true, wait, error))
        return -1;
    size_t count = MIN(size, client->body.size);
    if (count)
        memcpy(buffer, client->body.data, count);
    buffer_consume(&client->body, count);
    return (ssize_t)count;
}
