#include "gateway/call.h"

#include <string.h>

#include "gateway/allowance.h"

/* For model_ask(). A model may spend most of the tokens on reasoning. */
#define ASK_TIMEOUT_MS ((gint64)5 * 60 * 1000)
#define ASK_TOKENS_MAX 8192
#define ASK_BYTES_MAX ((size_t)1 << 20)

static const char *const targets[VENDORS] = {
    [VENDOR_ANTHROPIC] = "/v1/messages",
    [VENDOR_OPENAI] = "/v1/chat/completions",
};

/* Takes the vendor's name off `*name`. VENDORS if it has none. */
static Vendor take_prefix(const char **name)
{
    for (Vendor vendor = 0; *name && vendor < VENDORS; vendor++) {
        size_t length = strlen(vendors[vendor].name);
        if (g_str_has_prefix(*name, vendors[vendor].name) && (*name)[length] == '/') {
            *name += length + 1;
            return vendor;
        }
    }
    return VENDORS;
}

static Vendor choose_vendor(Grant *grant, const char *name)
{
    g_autoptr(Upstream) anthropic = grant_own_upstream(grant, VENDOR_ANTHROPIC);
    g_autoptr(Upstream) openai = grant_own_upstream(grant, VENDOR_OPENAI);
    if (!anthropic || !openai)
        return openai ? VENDOR_OPENAI : VENDOR_ANTHROPIC;
    bool is_anthropics = name ? g_str_has_prefix(name, "claude") : *anthropic->key || !*openai->key;
    return is_anthropics ? VENDOR_ANTHROPIC : VENDOR_OPENAI;
}

Model *model_open(Grant *grant, const Settings *settings, const char *name, GError **error)
{
    Vendor vendor = take_prefix(&name);
    name = name && *name ? name : NULL;
    vendor = vendor < VENDORS ? vendor : choose_vendor(grant, name);
    Upstream *upstream = grant_own_upstream(grant, vendor);
    if (!upstream) {
        fail(error, ERROR_NOT_FOUND,
             "there is no model key. Set %s, or %s for a server of your own",
             vendors[vendor].key_variable, vendors[vendor].url_variable);
        return NULL;
    }
    Model *model = g_new(Model, 1);
    *model = (Model){.vendor = vendor,
                     .name = g_utf8_make_valid(name ? name : settings->vendors[vendor].model, -1),
                     .upstream = upstream,
                     .grant = grant,
                     .client = http_client_new(),
                     .silence_ms = settings->silence_seconds * (gint64)1000};
    return model;
}

void model_free(Model *model)
{
    if (!model)
        return;
    http_client_free(model->client);
    upstream_unref(model->upstream);
    g_free(model->name);
    g_free(model);
}

/* OpenAI's own models refuse the older name, and other servers ignore the newer. */
const char *model_limit_field(const Model *model)
{
    return model->vendor == VENDOR_OPENAI && model_is_openais(model->name) ? "max_completion_tokens"
                                                                           : "max_tokens";
}

typedef struct {
    Model *model;
    Dispatch dispatch;
    Meter meter; /* It has a text once the call costs something. */
    const Wait *wait;
    Setback *setback;
    Reservation reservation;
} Attempt;

static bool explain(const Model *model, const Setback *setback, GError **error)
{
    g_autofree char *status =
        setback->status == 200 ? g_strdup("") : g_strdup_printf(" with status %u", setback->status);
    return fail(error, ERROR_FAILED, "%s at %s failed%s%s%s", model->name,
                model->upstream->shown_url, status, *setback->words ? ": " : "", setback->words);
}

bool model_fail(const Model *model, const char *complaint, Setback *setback, GError **error)
{
    g_autofree char *redacted = upstream_redact(model->upstream, complaint);
    *setback = setback_read(200, NULL, redacted);
    return explain(model, setback, error);
}

/* Only an upstream that was answering a moment ago is worth another try. */
static bool fail_to_reach(Attempt *attempt, GError **cause, GError **error)
{
    if (!attempt->meter.text && dispatch_is_charged(&attempt->dispatch, *cause))
        meter_init(&attempt->meter, attempt->model->vendor, false);
    if (error_is(*cause, ERROR_CANCELLED))
        return fail_with(error, cause);
    if (grant_was_answered(attempt->model->grant))
        attempt->setback->kind = SETBACK_PASSING;
    g_autofree char *trouble = dispatch_explain_failure(&attempt->dispatch, *cause);
    return fail(error, ERROR_FAILED, "%s", trouble);
}

static bool fail_by_status(Attempt *attempt, const Wait *wait, GError **error)
{
    HttpClient *client = attempt->model->client;
    g_autofree char *complaint = dispatch_read_complaint(&attempt->dispatch, wait);
    *attempt->setback =
        setback_read(http_client_status(client), http_client_headers(client), complaint);
    /* Our caller counts its own retries. */
    g_autofree char *mistake = attempt->setback->kind == SETBACK_FINAL
                                   ? dispatch_misconfiguration(&attempt->dispatch)
                                   : NULL;
    return mistake ? fail(error, ERROR_FAILED, "%s (%s)", mistake, attempt->model->name)
                   : explain(attempt->model, attempt->setback, error);
}

static bool receive(Attempt *attempt, AnswerSink *sink, void *data, GError **error)
{
    Model *model = attempt->model;
    grant_note_answer(model->grant);
    meter_init(&attempt->meter, model->vendor, dispatch_is_event_stream(&attempt->dispatch));
    while (attempt->meter.bytes <= (gint64)ANSWER_BYTES_MAX) {
        char chunk[16 << 10];
        g_autoptr(GError) cause = NULL;
        Wait wait = wait_within(attempt->wait, model->silence_ms);
        ssize_t got = -1;
        /* A read looks at its wait only when it has nothing to give. */
        if (wait.cancel_fd >= 0 && flag_is_raised(wait.cancel_fd))
            fail(&cause, ERROR_CANCELLED, "the model call was stopped");
        else if (!wait_timeout(&wait))
            fail(&cause, ERROR_TIMED_OUT, "its answer takes too long");
        else
            got = http_client_read(model->client, chunk, sizeof chunk, &wait, &cause);
        if (got < 0)
            return fail_to_reach(attempt, &cause, error);
        meter_feed(&attempt->meter, chunk, (size_t)got);
        if (!got || !sink(data, chunk, (size_t)got))
            return true;
    }
    return fail(error, ERROR_FAILED, "the answer of %s is longer than %zu MiB", model->name,
                ANSWER_BYTES_MAX >> 20);
}

static Headers *headers_for(Vendor vendor)
{
    Headers *headers = headers_new();
    headers_add(headers, "content-type", "application/json");
    headers_add(headers, "user-agent", "paddock/" PADDOCK_VERSION);
    if (vendor == VENDOR_ANTHROPIC)
        headers_add(headers, "anthropic-version", "2023-06-01");
    return headers;
}

static bool reserve(Attempt *attempt, const json_t *request, GByteArray *body, GError **error)
{
    const Model *model = attempt->model;
    g_autoptr(Settings) settings = grant_settings(model->grant);
    Estimate estimate =
        estimate_call(settings->prices, model->vendor == VENDOR_ANTHROPIC ? API_MESSAGES : API_CHAT,
                      request, body->len);
    return allowance_reserve(model->grant, &estimate, body, attempt->wait, &attempt->reservation,
                             error);
}

static void settle(Attempt *attempt)
{
    const Tokens *tokens = &attempt->meter.usage.tokens;
    bool has_cost = attempt->meter.text != NULL;
    http_client_finish(attempt->model->client);
    allowance_settle(&attempt->reservation, &attempt->meter);
    if (has_cost)
        attempt->model->tokens_used = tokens_in(tokens) + tokens->output;
}

bool model_call(Model *model, const json_t *request, AnswerSink *sink, void *data, const Wait *wait,
                Setback *setback, GError **error)
{
    *setback = (Setback){SETBACK_FINAL};
    if (loan_is_recalled(&model->upstream->loan))
        return fail(error, ERROR_NOT_FOUND, "the stored model key has been removed");
    char *text = json_to_line(request);
    if (!text)
        return fail(error, ERROR_FAILED, "the request for the model cannot be put as JSON");
    g_autoptr(GByteArray) body = g_byte_array_new_take((guint8 *)text, strlen(text));
    g_autoptr(Headers) headers = headers_for(model->vendor);
    Attempt attempt = {
        model, {model->client, model->grant, model->upstream}, .wait = wait, .setback = setback};
    if (!reserve(&attempt, request, body, error))
        return false;
    Wait head = wait_within(
        wait, dispatch_patience_ms(&attempt.dispatch, json_get_flag(request, "stream")));
    g_autoptr(GError) cause = NULL;
    bool is_answered;
    if (!dispatch_send(&attempt.dispatch, targets[model->vendor], headers, body, &head, &cause))
        is_answered = fail_to_reach(&attempt, &cause, error);
    else if (http_client_status(model->client) != 200)
        is_answered = fail_by_status(&attempt, &head, error);
    else
        is_answered = receive(&attempt, sink, data, error);
    settle(&attempt);
    return is_answered;
}

static json_t *question_for(const Model *model, const char *instructions, const char *question)
{
    json_t *messages = json_pack("[{ss so}]", "role", "user", "content", json_text(question));
    json_t *request = json_pack("{ss si sb so}", "model", model->name, model_limit_field(model),
                                ASK_TOKENS_MAX, "stream", false, "messages", messages);
    if (instructions && model->vendor == VENDOR_ANTHROPIC)
        json_object_set_new(request, "system", json_text(instructions));
    else if (instructions)
        json_array_insert_new(
            messages, 0,
            json_pack("{ss so}", "role", "system", "content", json_text(instructions)));
    return request;
}

static bool collect(void *data, const char *bytes, size_t size)
{
    return g_string_append_len(data, bytes, (gssize)size)->len <= ASK_BYTES_MAX;
}

/* A local server may leave the model's reasoning in front. */
static char *text_of(const json_t *answer)
{
    static const char reasoning_end[] = "</think>";
    const json_t *message =
        json_object_get(json_array_get(json_object_get(answer, "choices"), 0), "message");
    const json_t *content = json_object_get(message ? message : answer, "content");
    g_autoptr(GString) text = g_string_new(json_string_value(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        if (json_get_string(json_array_get(content, i), "text"))
            g_string_append(text, json_get_string(json_array_get(content, i), "text"));
    const char *end =
        g_str_has_prefix(text->str, "<think>") ? strstr(text->str, reasoning_end) : NULL;
    return g_strstrip(g_strdup(end ? end + strlen(reasoning_end) : text->str));
}

char *model_ask(Grant *grant, const Settings *settings, const char *model, const char *instructions,
                const char *question, const Wait *wait, GError **error)
{
    g_autoptr(Model) chosen = model_open(grant, settings, model, error);
    if (!chosen)
        return NULL;
    g_autoptr(json_t) request = question_for(chosen, instructions, question);
    g_autoptr(GString) body = g_string_new(NULL);
    Wait limit = wait_within(wait, ASK_TIMEOUT_MS);
    Setback setback;
    if (!model_call(chosen, request, collect, body, &limit, &setback, error))
        return NULL;
    g_autoptr(json_t) answer =
        body->len <= ASK_BYTES_MAX ? json_loadb(body->str, body->len, 0, NULL) : NULL;
    g_autofree char *text = text_of(answer);
    if (*text)
        return g_steal_pointer(&text);
    if (json_object_get(answer, "error"))
        model_fail(chosen, body->str, &setback, error);
    else
        fail(error, ERROR_FAILED, "%s gave no answer that can be read", chosen->name);
    return NULL;
}
