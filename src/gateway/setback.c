#include "gateway/setback.h"

#include <string.h>
#include <time.h>

#define FIRST_DELAY_MS 500
#define DELAY_MAX_MS 30000
#define JITTER 0.25

/* These come with status 429, as a rate limit does. */
#define SPENT "insufficient_quota|credit_balance|(spend|usage)_limit|billing_error"
/* As Anthropic, OpenAI, llama.cpp, vLLM and LM Studio say it. */
#define TOO_LONG                                                                                   \
    "(prompt|input) is too long|request_too_large|request too large|context_length_exceeded|"      \
    "exceed_context_size|exceeds? .{0,40}context|maximum context|context (length|window|size)"
/* An error inside a stream has a type in place of a status. */
#define LASTING "invalid_request|authentication|permission|not_found"

static bool says(const char *body, const char *pattern)
{
    return g_regex_match_simple(pattern, body, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static gint64 in_ms(double count, double unit_ms)
{
    return count > 0 ? (gint64)MIN(count * unit_ms, 1e12) : 0;
}

static gint64 asked_wait_ms(Headers *headers)
{
    const char *exact = headers_get(headers, "retry-after-ms");
    const char *usual = headers_get(headers, "retry-after");
    struct tm date = {0};
    if (exact)
        return in_ms(g_ascii_strtod(exact, NULL), 1);
    if (usual && strptime(usual, "%a, %d %b %Y %H:%M:%S", &date))
        return in_ms(difftime(timegm(&date), time(NULL)), 1000);
    return usual ? in_ms(g_ascii_strtod(usual, NULL), 1000) : 0;
}

static void take_words(Setback *setback, const char *body)
{
    g_autoptr(json_t) parsed = json_loads(body, 0, NULL);
    const json_t *inner = json_object_get(parsed, "error");
    const char *said = json_is_string(inner) ? json_string_value(inner)
                                             : json_get_string(inner ? inner : parsed, "message");
    g_autofree char *valid = g_utf8_make_valid(said ? said : body, -1);
    const char *end;
    g_strlcpy(setback->words, valid, sizeof setback->words);
    g_utf8_validate(setback->words, -1, &end);
    setback->words[end - setback->words] = '\0';
    for (char *c = setback->words; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    g_strstrip(setback->words);
}

static SetbackKind kind_of(const Setback *setback, const char *advice, const char *body)
{
    unsigned status = setback->status;
    if (status == 402 || says(body, SPENT))
        return SETBACK_FINAL;
    if (status == 413 || says(body, TOO_LONG))
        return SETBACK_TOO_LONG;
    if (setback->wait_ms > (gint64)RETRY_AFTER_MAX_MS || g_strcmp0(advice, "false") == 0)
        return SETBACK_FINAL;
    bool passes = g_strcmp0(advice, "true") == 0 || status == 408 || status == 409 ||
                  status == 429 || status >= 500 || (status == 200 && !says(body, LASTING));
    return passes ? SETBACK_PASSING : SETBACK_FINAL;
}

Setback setback_read(unsigned status, Headers *headers, const char *body)
{
    Setback setback = {.status = status, .wait_ms = headers ? asked_wait_ms(headers) : 0};
    setback.kind = kind_of(&setback, headers ? headers_get(headers, "x-should-retry") : NULL, body);
    take_words(&setback, body);
    return setback;
}

gint64 setback_delay_ms(const Setback *setback, guint retry, double chance)
{
    gint64 full = MIN((gint64)FIRST_DELAY_MS << MIN(retry - 1, 16), DELAY_MAX_MS);
    return setback->wait_ms ? setback->wait_ms : (gint64)((double)full * (1 - JITTER * chance));
}
