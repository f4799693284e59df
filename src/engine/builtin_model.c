#include "engine/builtin_model.h"

/* Of one answer. A small model gets a quarter of its context. */
#define OUTPUT_TOKENS_MAX 32000
/* Whatever the instructions take. */
#define ROOM_LEAST 2000

static const Protocol *const protocols[VENDORS] = {
    [VENDOR_ANTHROPIC] = &messages_protocol,
    [VENDOR_OPENAI] = &chat_protocol,
};

void counsel_prepare(Counsel *counsel)
{
    const Model *model = counsel->model;
    guint output = MIN(OUTPUT_TOKENS_MAX, counsel->context_tokens / 4);
    g_autofree char *tools = json_to_line(counsel->tools);
    g_autofree char *fixed =
        g_strjoin("\n", model->upstream->facts->name, model->upstream->shown_url, model->name,
                  tools, counsel->instructions, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, fixed, -1);
    size_t all = (size_t)(counsel->context_tokens - output) * BYTES_PER_TOKEN;
    counsel->dialect = (Dialect){model_limit_field(model), output};
    counsel->room = MAX(all, strlen(fixed) + ROOM_LEAST) - strlen(fixed);
    g_strlcpy(counsel->binding, digest, sizeof counsel->binding);
    history_rebind(counsel->history, counsel->binding);
}

static bool feed(void *reply, const char *bytes, size_t size)
{
    return reply_feed(reply, bytes, size);
}

static bool check_end(const Model *model, const Reply *reply, Setback *setback, GError **error)
{
    switch (reply->end) {
    case REPLY_WHOLE:
    case REPLY_TRUNCATED:
        return true;
    case REPLY_FAILED:
        return model_fail(model, reply->complaint, setback, error);
    case REPLY_DECLINED:
        return fail(error, ERROR_FAILED,
                    "%s declined to go on. Take the message back with `paddock undo`, or try "
                    "another --model",
                    model->name);
    case REPLY_FOREIGN:
        return fail(error, ERROR_FAILED, "%s does not answer as a model does. Check %s",
                    model->upstream->shown_url, model->upstream->facts->url_variable);
    default:
        setback->kind = SETBACK_PASSING;
        return fail(error, ERROR_FAILED, "the answer of %s was %s", model->name,
                    reply->end == REPLY_OPEN ? "cut off" : "garbled");
    }
}

static bool attempt(Counsel *counsel, ReplyEnd *ret_end, Setback *setback, GError **error)
{
    Model *model = counsel->model;
    const Protocol *protocol = protocols[model->vendor];
    g_autoptr(json_t) request = protocol->request(&(Query){
        model->name, counsel->instructions, counsel->tools, counsel->history, &counsel->dialect});
    g_auto(Reply) reply = reply_new(protocol, counsel->history, counsel->items, counsel->exchange);
    bool came = model_call(model, request, feed, &reply, counsel->wait, setback, error);
    if (came)
        reply_finish(&reply);
    if (came && check_end(model, &reply, setback, error)) {
        *ret_end = reply.end;
        history_add_reply(counsel->history, reply_accept(&reply), counsel->binding);
        return true;
    }
    g_autoptr(json_t) said = reply_abandon(&reply);
    if (error_is(*error, ERROR_CANCELLED))
        history_add_reply(counsel->history, g_steal_pointer(&said), counsel->binding);
    return false;
}

/* Well below the room, since each shortening spoils the provider's cache. */
static bool make_room(Counsel *counsel)
{
    return history_size(counsel->history) > counsel->room &&
           history_shorten(counsel->history, counsel->room * 2 / 3);
}

/* Whether the request is now another, which the provider may take. */
static bool mend(Counsel *counsel, const Setback *setback)
{
    /* llama.cpp has only status 500 for a picture that its model cannot see. */
    bool is_about_request =
        setback->status == 400 || setback->status == 422 || setback->status == 500;
    if (is_about_request && dialect_adapt(&counsel->dialect, counsel->history, setback->words))
        return true;
    if (setback->kind != SETBACK_TOO_LONG)
        return false;
    /* Too many bytes, and not too many tokens. */
    if (setback->status == 413 && history_drop_images(counsel->history))
        return true;
    counsel->room = MAX(MIN(counsel->room, history_size(counsel->history) * 3 / 4), ROOM_LEAST);
    return make_room(counsel);
}

static bool back_off(const Counsel *counsel, const Setback *setback, guint retry,
                     const GError *cause)
{
    gint64 delay = setback_delay_ms(setback, retry, g_random_double());
    exchange_note(counsel->exchange, EVENT_API_RETRY,
                  json_pack("{si si sI so so}", "attempt", (int)retry, "max_retries",
                            (int)counsel->retries_max, "retry_delay_ms", (json_int_t)delay,
                            "error_status",
                            setback->status > 200 ? json_integer(setback->status) : json_null(),
                            "error", json_text(cause->message)));
    Wait pause = wait_within(counsel->wait, delay);
    return !io_poll(NULL, 0, &pause) && errno == ETIMEDOUT;
}

bool counsel_take(Counsel *counsel, ReplyEnd *ret_end, GError **error)
{
    make_room(counsel);
    for (guint retries = 0;;) {
        g_autoptr(GError) cause = NULL;
        Setback setback;
        if (attempt(counsel, ret_end, &setback, &cause))
            return true;
        if (mend(counsel, &setback))
            continue;
        if (setback.kind == SETBACK_TOO_LONG)
            return fail(error, ERROR_FAILED,
                        "%s. The conversation can be made no shorter: give the model a larger "
                        "context, and set `context` under [builtin] to match",
                        cause->message);
        if (setback.kind == SETBACK_FINAL || retries == counsel->retries_max)
            return fail_with(error, &cause);
        if (!back_off(counsel, &setback, ++retries, cause))
            return fail(error, ERROR_CANCELLED, "the turn was stopped");
    }
}
