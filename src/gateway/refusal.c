#include "gateway/refusal.h"

#include "base/json.h"

typedef struct {
    unsigned status;
    const char *anthropic, *openai, *openai_code;
} Kind;

/* The last is for any other status. */
static const Kind kinds[] = {
    {400, "invalid_request_error", "invalid_request_error"},
    {401, "authentication_error", "invalid_request_error", "invalid_api_key"},
    {402, "billing_error", "insufficient_quota", "insufficient_quota"},
    {403, "permission_error", "invalid_request_error", "model_not_found"},
    {404, "not_found_error", "invalid_request_error"},
    {0, "api_error", "server_error"},
};

void refusal_send(HttpRequest *request, unsigned status, const char *message, bool is_final)
{
    const Kind *kind = kinds;
    while (kind->status && kind->status != status)
        kind++;
    bool is_anthropics = g_str_has_prefix(request->target, "/v1/messages") ||
                         headers_get(request->headers, "anthropic-version");
    g_autoptr(json_t) body =
        is_anthropics ? json_pack("{ss s{ss so}}", "type", "error", "error", "type",
                                  kind->anthropic, "message", json_text(message))
                      : json_pack("{s{so ss sn ss?}}", "error", "message", json_text(message),
                                  "type", kind->openai, "param", "code", kind->openai_code);
    g_autofree char *text = json_to_line(body);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "application/json");
    headers_add(headers, "x-should-retry", is_final ? "false" : "true");
    http_respond(request, status, headers, text);
}
