#include "gateway/dispatch.h"

#include <string.h>

#define COMPLAINT_MAX ((size_t)256 << 10)

/* How often a proxy in front of the model may fail before the model has answered once. */
#define PROXY_FAILURES_MAX 3

/* A streamed answer begins at once, so an upstream that has yet to show that it works is given
 * little time. An answer that comes whole may take minutes. */
gint64 dispatch_patience_ms(const Dispatch *dispatch, bool is_streamed)
{
    return is_streamed && !grant_was_answered(dispatch->grant) ? dispatch->upstream->first_answer_ms
                                                               : (gint64)SILENCE_MS;
}

bool dispatch_send(const Dispatch *dispatch, const char *target, Headers *headers,
                   const GByteArray *body, const Wait *wait, GError **error)
{
    const Upstream *upstream = dispatch->upstream;
    const VendorFacts *facts = upstream->facts;
    g_autofree char *url = g_strconcat(upstream->base_url, target + strlen(facts->base_path), NULL);
    g_autofree char *credential = g_strconcat(facts->key_prefix, upstream->key, NULL);
    if (*upstream->key)
        headers_add(headers, facts->key_header, credential);
    return http_client_send(dispatch->client, &(HttpCall){url, headers, body, &upstream->way}, wait,
                            error);
}

/* If we hung up, the provider has the request all the same. So has one that timed out after it had
 * been answering, since it is slow rather than absent. */
bool dispatch_is_charged(const Dispatch *dispatch, const GError *cause)
{
    return error_is(cause, ERROR_CANCELLED) ||
           (error_is(cause, ERROR_TIMED_OUT) && grant_was_answered(dispatch->grant));
}

char *dispatch_explain_failure(const Dispatch *dispatch, const GError *cause)
{
    return g_strdup_printf("cannot reach the model at %s (%s). Check the network and %s",
                           dispatch->upstream->shown_url, cause->message,
                           dispatch->upstream->facts->url_variable);
}

char *dispatch_misconfiguration(const Dispatch *dispatch)
{
    const Upstream *upstream = dispatch->upstream;
    unsigned status = http_client_status(dispatch->client);
    const char *shown = upstream->shown_url, *variable = upstream->facts->url_variable;
    if (status == 401)
        return g_strdup_printf(*upstream->key ? "%s refused the model key. Check %s"
                                              : "%s wants a model key. Set %s",
                               shown, upstream->facts->key_variable);
    if (status / 100 == 3)
        return g_strdup_printf(
            "%s redirects elsewhere, and the key is sent nowhere else. Set %s to the final address",
            shown, variable);
    if (grant_was_answered(dispatch->grant))
        return NULL;
    if (status == 404)
        return g_strdup_printf("%s has no such path or model. Check %s and the model's name", shown,
                               variable);
    if (status >= 502 && status <= 504 &&
        grant_count_failure(dispatch->grant) >= PROXY_FAILURES_MAX)
        return g_strdup_printf(
            "%s says that the model behind it is down. Try again later, or check %s", shown,
            variable);
    return NULL;
}

/* Read whole, because some upstreams repeat the key in their complaints. */
char *dispatch_read_complaint(const Dispatch *dispatch, const Wait *wait)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t got;
         text->len <= COMPLAINT_MAX &&
         (got = http_client_read(dispatch->client, chunk, sizeof chunk, wait, NULL)) > 0;)
        g_string_append_len(text, chunk, got);
    return upstream_redact(dispatch->upstream, text->len <= COMPLAINT_MAX ? text->str : "");
}

bool dispatch_is_event_stream(const Dispatch *dispatch)
{
    const char *type = headers_get(http_client_headers(dispatch->client), "content-type");
    return type && g_str_has_prefix(type, "text/event-stream");
}
