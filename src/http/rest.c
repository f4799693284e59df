#include "http/rest.h"

#include "http/client.h"
#include "wire/scope.h"

#define RETRYING_MS 60000
#define SILENCE_MS 120000
/* It is far likelier to be a wrong address, or a daemon that is not running, than an outage. */
#define UNREACHABLE_ROUNDS 3
#define FIRST_PAUSE_MS 50
#define LONGEST_PAUSE_MS 2000
#define WORDS_MAX 600

static Service *service_bare(const char *title, const char *url)
{
    Service *service = g_new(Service, 1);
    *service = (Service){g_strdup(title), g_strdup(url), headers_new()};
    for (size_t size = strlen(url); size && url[size - 1] == '/';)
        service->url[--size] = '\0';
    return service;
}

Service *service_new(const char *title, const char *url, const char *const *variables)
{
    Service *service = service_bare(title, url);
    g_autoptr(GUri) uri = variables ? g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL) : NULL;
    if (!uri || !g_uri_get_host(uri))
        return service;
    g_autoptr(Route) route = route_new(variables);
    bool is_plain = g_str_equal(g_uri_get_scheme(uri), "http");
    int port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : is_plain ? 80 : 443;
    service->way.proxy = g_strdup(route_proxy(route, g_uri_get_host(uri), (guint16)port, is_plain));
    service->way.certificates = g_strdup(route->certificates);
    return service;
}

#define TEXTS_OF(way)                                                                              \
    {                                                                                              \
        &(way).proxy, &(way).certificates, &(way).socket, &(way).own_certificate, &(way).own_key   \
    }

Service *service_at(const Service *like, const char *url)
{
    Service *service = service_bare(like->title, url);
    service->explain = like->explain;
    service->way = like->way;
    service->way.addresses = like->way.addresses ? g_ptr_array_ref(like->way.addresses) : NULL;
    const char **texts[] = TEXTS_OF(service->way);
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
    return service;
}

void service_free(Service *service)
{
    if (!service)
        return;
    const char **texts[] = TEXTS_OF(service->way);
    for (size_t i = 0; i < COUNT(texts); i++)
        g_free((char *)*texts[i]);
    g_clear_pointer(&service->way.addresses, g_ptr_array_unref);
    g_hash_table_unref(service->headers);
    g_free(service->title);
    g_free(service->url);
    g_free(service);
}

void rest_answer_clear(RestAnswer *answer)
{
    g_clear_pointer(&answer->headers, g_hash_table_unref);
    if (answer->body)
        g_string_free(answer->body, TRUE);
    json_decref(answer->json);
    *answer = (RestAnswer){0};
}

char *rest_quote(const char *words)
{
    g_autofree char *start = g_strndup(words, WORDS_MAX);
    return g_strstrip(g_strdelimit(g_utf8_make_valid(start, -1), "\r\n", ' '));
}

static char *words_of(const Service *service, const char *body)
{
    char *words = service->explain ? service->explain(body) : NULL;
    g_autoptr(json_t) json = words ? NULL : json_loads(body, 0, NULL);
    const char *message = json_get_string(json, "message");
    g_autofree char *whole = words ? words : g_strdup(message ? message : body);
    return rest_quote(whole);
}

bool rest_fail(const Service *service, unsigned status, const char *body, GError **error)
{
    ErrorCode code = status == 404   ? ERROR_NOT_FOUND
                     : status == 409 ? ERROR_CONFLICT
                     : status == 429 ? ERROR_TOO_MANY
                     : status >= 500 ? ERROR_UNAVAILABLE
                                     : ERROR_FAILED;
    g_autofree char *words = words_of(service, body);
    return fail(error, code, "%s answered %u%s%s", service->title, status, *words ? ": " : "",
                words);
}

static bool sleep_for(gint64 ms, const Wait *wait, const char *what, GError **error)
{
    Wait pause = wait_within(wait, ms);
    io_poll(NULL, 0, &pause);
    return (errno == ETIMEDOUT && pause.deadline < wait->deadline) ||
           fail_errno(error, "waiting for %s", what);
}

static gint64 next_pause_ms(guint *round)
{
    gint64 ms = MIN((gint64)FIRST_PAUSE_MS << MIN(*round / 2, 10), LONGEST_PAUSE_MS);
    ++*round;
    return ms + g_random_int_range(0, (gint32)ms / 4);
}

bool rest_pause(guint *round, const Wait *wait, const char *what, GError **error)
{
    return sleep_for(next_pause_ms(round), wait, what, error);
}

/* Of the forms that it can have, these services use only seconds. */
static gint64 asked_pause_ms(Headers *headers)
{
    double most = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        if (g_str_has_prefix(name, "retry-after") && g_ascii_strtod(value, NULL) > most)
            most = g_ascii_strtod(value, NULL);
    return (gint64)(MIN(most, 1e6) * 1000);
}

static bool is_success(unsigned status)
{
    return status / 100 == 2 || status == 304;
}

typedef enum { ANSWERED, UNREACHABLE, CUT, ABANDONED } Attempt;

static Attempt after_failure(const HttpClient *client, const Wait *wait, const GError *cause)
{
    if (error_is(cause, ERROR_CANCELLED) || now_ms() >= wait->deadline)
        return ABANDONED;
    return http_client_was_unreachable(client) ? UNREACHABLE : CUT;
}

static Attempt read_body(HttpClient *client, const RestCall *call, const Wait *wait,
                         RestAnswer *answer, GError **cause)
{
    char chunk[16 << 10];
    for (;;) {
        Wait silence = wait_within(wait, SILENCE_MS);
        ssize_t got = http_client_read(client, chunk, sizeof chunk, &silence, cause);
        if (got <= 0)
            return got ? after_failure(client, wait, *cause) : ANSWERED;
        bool is_streamed = call->on_body && is_success(answer->status);
        if (is_streamed && !call->on_body(call->data, chunk, (size_t)got, cause))
            return ABANDONED;
        if (!is_streamed && g_string_append_len(answer->body, chunk, got)->len > REST_ANSWER_MAX) {
            fail(cause, ERROR_FAILED, "an answer is longer than %zu MiB", REST_ANSWER_MAX >> 20);
            return ABANDONED;
        }
    }
}

static Attempt attempt(const Service *service, const RestCall *call, const Wait *wait,
                       RestAnswer *answer, GError **cause)
{
    g_autofree char *url = g_strconcat(service->url, call->path, NULL);
    g_autofree char *json = call->json ? json_to_line(call->json) : NULL;
    g_autoptr(Headers) headers = headers_new();
    if (json)
        headers_add(headers, "content-type", "application/json");
    headers_put_all(headers, service->headers);
    headers_put_all(headers, call->headers);
    gsize size = json ? strlen(json) : 0;
    const void *data = call->body ? g_bytes_get_data(call->body, &size) : json;
    bool has_body = data || *call->method == 'P';
    HttpCall sent = {
        url,           headers,      has_body ? &(GByteArray){(void *)data, (guint)size} : NULL,
        &service->way, call->method, call->signing[0] ? call->signing : NULL};

    rest_answer_clear(answer);
    *answer = (RestAnswer){0, headers_new(), g_string_new(NULL)};
    g_autoptr(HttpClient) client = http_client_new();
    Wait silence = wait_within(wait, SILENCE_MS);
    if (!http_client_send(client, &sent, &silence, cause))
        return after_failure(client, wait, *cause);
    answer->status = http_client_status(client);
    headers_put_all(answer->headers, http_client_headers(client));
    return read_body(client, call, wait, answer, cause);
}

static bool may_try_again(const RestCall *call, Attempt outcome, unsigned status, guint round)
{
    bool is_repeatable = call->is_repeatable ||
                         !g_strv_contains((const char *[]){"POST", "PATCH", NULL}, call->method);
    if (outcome == ANSWERED)
        return status == 429 || (status >= 500 && is_repeatable);
    return outcome == UNREACHABLE ? round < UNREACHABLE_ROUNDS : is_repeatable;
}

bool rest_call(const Service *service, const RestCall *call, const Wait *wait, RestAnswer *ret,
               GError **error)
{
    g_auto(RestAnswer) own = {0};
    RestAnswer *answer = ret ? ret : &own;
    gint64 last_try = now_ms() + RETRYING_MS;
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        Attempt outcome = attempt(service, call, wait, answer, &cause);
        if (outcome == ABANDONED)
            return fail_with(error, &cause) || fail_prefix(error, "%s", service->title);
        answer->json = json_loadb(answer->body->str, answer->body->len, JSON_DECODE_ANY, NULL);
        if (outcome == ANSWERED && is_success(answer->status))
            return true;
        bool may_try = may_try_again(call, outcome, answer->status, round);
        gint64 usual = next_pause_ms(&round), pause = MAX(usual, asked_pause_ms(answer->headers));
        if (may_try && now_ms() + pause < MIN(last_try, wait->deadline)) {
            if (!sleep_for(pause, wait, service->title, error))
                return false;
        } else if (outcome == ANSWERED) {
            return rest_fail(service, answer->status, answer->body->str, error);
        } else {
            return fail(error, ERROR_UNAVAILABLE, "cannot reach %s: %s", service->title,
                        cause->message);
        }
    }
}
