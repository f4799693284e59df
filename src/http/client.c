#include "http/client.h"

#include <string.h>

#include "http/transfer.h"
#include "wire/bytes.h"
#include "wire/scope.h"

#define HEAD_MAX ((size_t)256 << 10)

struct HttpClient {
    Transfer transfer;
    struct curl_slist *sent_headers;

    Headers *headers;
    size_t head_size;
    long status; /* Set when the final head is complete. */
    Buffer body; /* Received, and not yet read. */
};

HttpClient *http_client_new(void)
{
    HttpClient *client = g_new0(HttpClient, 1);
    client->headers = headers_new();
    return client;
}

void http_client_finish(HttpClient *client)
{
    transfer_end(&client->transfer);
    curl_slist_free_all(client->sent_headers);
    g_hash_table_remove_all(client->headers);
    buffer_clear(&client->body);
    *client = (HttpClient){.transfer = client->transfer, .headers = client->headers};
}

void http_client_free(HttpClient *client)
{
    if (!client)
        return;
    http_client_finish(client);
    transfer_clear(&client->transfer);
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
        curl_easy_getinfo(client->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
        /* The headers of an interim answer, such as 103, are not the final one's. */
        if (status < 200)
            g_hash_table_remove_all(client->headers);
        else
            client->status = status;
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
    Transfer *transfer = &client->transfer;
    do {
        transfer_advance(transfer);
        if (for_body ? client->body.size || (transfer->over && !transfer->result)
                     : client->status > 0)
            return true;
    } while (transfer_await(transfer, wait, error));
    return false;
}

static struct curl_slist *header_lines(const HttpCall *call)
{
    /* An empty Expect saves a round trip before a large body. libcurl 7.88 would sign it unsent. */
    struct curl_slist *lines = call->signing ? NULL : must(curl_slist_append(NULL, "Expect:"));
    GHashTableIter each;
    g_hash_table_iter_init(&each, call->headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);) {
        g_autofree char *line = g_strconcat(name, ": ", value, NULL);
        lines = must(curl_slist_append(lines, line));
    }
    return lines;
}

bool http_client_send(HttpClient *client, const HttpCall *call, const Wait *wait, GError **error)
{
    const GByteArray *body = call->body;
    http_client_finish(client);
    transfer_begin(&client->transfer, call->url, call->way);
    CURL *easy = client->transfer.easy;
    client->sent_headers = header_lines(call);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->sent_headers);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->signing) {
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, call->signing[0]);
        curl_easy_setopt(easy, CURLOPT_USERNAME, call->signing[1]);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, call->signing[2]);
    }
    if (body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body->len ? (const char *)body->data : "");
    }
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);

    return advance(client, false, wait, error);
}

bool http_client_was_unreachable(const HttpClient *client)
{
    long sent = 0;
    curl_easy_getinfo(client->transfer.easy, CURLINFO_REQUEST_SIZE, &sent);
    return !sent;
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
