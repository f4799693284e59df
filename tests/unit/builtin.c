#include "gateway/setback.h"
#include "harness/builtin/reply.h"
#include "harness/builtin/text.h"
#include "unit.h"

#define CHAT(delta) "data: {'choices': [{'delta': " delta "}]}\n\n"
#define CHAT_END(reason) "data: {'choices': [{'finish_reason': '" reason "'}]}\r\n\r\n"
#define CALL(fields, name, arguments)                                                              \
    CHAT("{'tool_calls': [{" fields "'function': {'name': '" name "', 'arguments': " arguments     \
         "}}]}")
#define BLOCK(index, block)                                                                        \
    "event: x\ndata: {'type': 'content_block_start', 'index': " #index ", 'content_block': " block \
    "}\n\n"
#define DELTA(index, delta)                                                                        \
    "data:{'type': 'content_block_delta', 'index': " #index ", 'delta': " delta "}\n\n"
#define STOP(reason) "data: {'type': 'message_delta', 'delta': {'stop_reason': '" reason "'}}"

/* clang-format off */
static const struct {
    const Protocol *protocol;
    const char *bytes;
    ReplyEnd end;
    const char *parts;
} answers[] = {
    {&messages_protocol,
     ": hello\n" BLOCK(0, "{'type': 'thinking', 'thinking': ''}") DELTA(0, "{'thinking': 'hm'}")
     DELTA(0, "{'signature': 's'}") BLOCK(1, "{'type': 'novel'}") DELTA(1, "{'text': 'no'}")
     BLOCK(2, "{'type': 'text', 'text': ''}") DELTA(2, "{'text': 'caf\u00e9'}")
     BLOCK(3, "{'type': 'tool_use', 'id': 'a', 'name': 'Bash', 'input': {}}")
     DELTA(3, "{'partial_json': '{\\'n\\''}") DELTA(3, "{'partial_json': ': 1}'}")
     BLOCK(4, "{'type': 'tool_use', 'id': 'a', 'name': 'verify', 'input': {}}") STOP("tool_use"),
     REPLY_WHOLE,
     "{'type':'thinking','thinking':'hm','signature':'s'}|caf\u00e9|Bash{'n':1}|verify{}|"},
    {&messages_protocol, BLOCK(0, "{'type': 'tool_use', 'name': 'Write'}") STOP("max_tokens"),
     REPLY_TRUNCATED, "Write{}!|"},
    {&messages_protocol, "\n {'type': 'message',\n'content': [{'type': 'text', 'text': 'a'}, "
     "{'type': 'tool_use', 'name': 'b c', 'input': {'n': 2}}]}", REPLY_WHOLE, "a|b_c{'n':2}|"},
    {&messages_protocol, BLOCK(0, "{'type': 'text', 'text': 'a'}"), REPLY_OPEN, "a|"},
    {&messages_protocol, STOP("refusal"), REPLY_DECLINED, ""},
    {&messages_protocol, "data: {'type': 'error', 'error': {}}\n" STOP("end_turn"), REPLY_FAILED, ""},
    {&chat_protocol,
     CHAT("{'reasoning_content': 'h', 'reasoning': 'h', 'content': ''}")
     CHAT("{'reasoning_content': 'm'}") CHAT("{'content': '\\n'}")
     CALL("'index': 0, 'id': 'a', ", "A", "''") CALL("'index': 1, 'id': 'b', ", "B", "'{'")
     CALL("'index': 0, ", "", "'{\\'n\\': 1}'") CALL("'index': 1, ", "B", "'}'") "data: [DONE]",
     REPLY_WHOLE, "{'reasoning_content':'hm'}|A{'n':1}|B{}|"},
    {&chat_protocol,
     CALL("'index': 0, 'id': 'a', ", "A", "'{}'") CALL("'index': 0, 'id': 'b', ", "A", "'{}'")
     CALL("", "A", "{'n': 1}") CALL("", "B", "'['") CALL("", "", "']'") CHAT_END("stop"),
     REPLY_WHOLE, "A{}|A{}|A{'n':1}|B{}!|"},
    {&chat_protocol, CALL("", "A", "'{\\'n\\': \\'\\\\u0000\\'}'") CHAT_END("stop"), REPLY_WHOLE,
     "A{}!|"},
    {&chat_protocol, CHAT("{'content': 'a'}") CHAT_END("length") "data: [DONE]\n", REPLY_TRUNCATED,
     "a|"},
    {&chat_protocol, CHAT("{'content': 'a'") CHAT_END("stop"), REPLY_GARBLED, ""},
    {&chat_protocol, "error: {'message': 'full'}\n\n", REPLY_FAILED, ""},
    {&chat_protocol, "<html>\n", REPLY_FOREIGN, ""},
    {&chat_protocol, "", REPLY_OPEN, ""},
};
/* clang-format on */

static void log_event(void *log, EventType type, json_t *message)
{
    g_string_append_printf(log, "%d %s %s\n", type, json_get_text(message, "item_kind"),
                           json_get_text(message, "delta"));
    json_decref(message);
}

static void describe(GString *text, const json_t *parts)
{
    g_autoptr(GHashTable) ids = string_set_new();
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        g_autofree char *inner =
            json_to_line(json_object_get(part, part_is(part, "call") ? "input" : "block"));
        g_string_append_printf(text, "%s%s%s%s|", json_get_text(part, "text"),
                               json_get_text(part, "name"), inner ? inner : "",
                               json_object_get(part, "mistake") ? "!" : "");
        if (part_is(part, "call"))
            g_assert_true(g_hash_table_add(ids, g_strdup(json_get_text(part, "id"))));
    }
}

/* Its end, its parts and its events. */
static char *read_in_pieces(const Protocol *protocol, const char *bytes, GRand *dice)
{
    g_autoptr(GString) log = g_string_new(NULL);
    Items *items = items_new();
    Exchange exchange = {log_event, log};
    History history = {0};
    g_auto(Reply) reply = reply_new(protocol, &history, items, &exchange);
    for (size_t at = 0, size = strlen(bytes), piece; at < size; at += piece) {
        piece = dice ? (size_t)g_rand_int_range(dice, 1, 30) : size;
        reply_feed(&reply, bytes + at, piece = MIN(piece, size - at));
    }
    reply_finish(&reply);
    g_autoptr(json_t) parts = reply_accept(&reply);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%d ", reply.end);
    describe(text, parts);
    items_free(items);
    g_string_append_printf(text, "\n%s", log->str);
    return g_string_free(text, FALSE);
}

TEST(answers_are_read_with_their_quirks)
{
    for (size_t i = 0; i < COUNT(answers); i++) {
        g_autofree char *bytes = unit_requote(answers[i].bytes),
                        *parts = unit_requote(answers[i].parts);
        g_autofree char *expected = g_strdup_printf("%d %s", answers[i].end, parts);
        g_autofree char *found = read_in_pieces(answers[i].protocol, bytes, NULL);
        *strchr(found, '\n') = '\0';
        g_assert_cmpstr(found, ==, expected);
    }
}

TEST(any_split_of_any_bytes_reads_the_same)
{
    g_autoptr(GRand) dice = unit_dice();
    for (size_t round = 0; round < 2000; round++) {
        const Protocol *protocol = answers[round % COUNT(answers)].protocol;
        g_autofree char *bytes = unit_requote(answers[round % COUNT(answers)].bytes);
        for (int left = g_rand_int_range(dice, 0, 3); *bytes && left--;)
            bytes[g_rand_int_range(dice, 0, (int)strlen(bytes))] = (char)(g_rand_int(dice) | 1);
        g_autofree char *whole = read_in_pieces(protocol, bytes, NULL);
        g_autofree char *split = read_in_pieces(protocol, bytes, dice);
        g_assert_cmpstr(whole, ==, split);
    }
}

TEST(an_endless_answer_is_garbled)
{
    g_autoptr(GString) calls = g_string_new(NULL);
    for (int i = 0; i <= PARTS_MAX; i++)
        g_string_append(calls, CALL("", "A", "'{}'"));
    g_autofree char *many = unit_requote(calls->str),
                    *endless = g_strnfill(EVENT_BYTES_MAX + 1, 'x');
    for (const char *const *bytes = STRV(many, endless); *bytes; bytes++) {
        g_autofree char *found = read_in_pieces(&chat_protocol, *bytes, NULL);
        g_assert_cmpint(*found - '0', ==, REPLY_GARBLED);
    }
}

static char *random_text(GRand *dice)
{
    GString *text = g_string_new("x");
    for (int left = g_rand_int_range(dice, 0, 2 << g_rand_int_range(dice, 0, 12)); left--;)
        g_string_append(text, left % 3 ? "a" : "\u20ac");
    return g_string_free(text, FALSE);
}

static void add_random_step(History *history, GRand *dice)
{
    g_autofree char *text = random_text(dice);
    json_t *parts = json_pack("[{ss s{}} {ss ss}]", "type", "reasoning", "block", "type", "text",
                              "text", "said");
    for (int left = g_rand_int_range(dice, 1, 4); left--;) {
        g_autofree char *id = g_strdup_printf("%u", g_rand_int(dice));
        json_array_append_new(parts, json_pack("{ss ss ss s{ss} ss*}", "type", "call", "id", id,
                                               "name", "Write", "input", "content", text, "result",
                                               g_rand_boolean(dice) ? text : NULL));
    }
    history_add_reply(history, parts, "binding");
}

/* Roles alternate from the user's to the user's, and each call's result comes first in the next. */
static void assert_acceptable(const History *history)
{
    g_autoptr(json_t) request = messages_protocol.request(
        &(Query){"m", "rules", NULL, history, &(Dialect){"max_tokens", 1}});
    const json_t *messages = json_object_get(request, "messages");
    g_assert_cmpuint(json_array_size(messages) % 2, ==, 1);
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *blocks = json_object_get(json_array_get(messages, i), "content");
        const json_t *next = json_object_get(json_array_get(messages, i + 1), "content");
        g_assert_cmpint(message_is_reply(json_array_get(messages, i)), ==, i % 2);
        for (size_t k = 0, calls = 0; k < json_array_size(blocks); k++)
            if (part_is(json_array_get(blocks, k), "tool_use"))
                g_assert_cmpstr(json_get_text(json_array_get(blocks, k), "id"), ==,
                                json_get_text(json_array_get(next, calls++), "tool_use_id"));
    }
    g_autofree char *text = json_to_line(request);
    assert_contains(text, "the latest");
    g_assert_null(strstr(text, "\uFFFD"));
}

TEST(a_shortened_history_fits_and_is_acceptable)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 150; round++) {
        g_autoptr(json_t) messages = json_array();
        History history = {messages};
        for (int turns = g_rand_int_range(dice, 1, 6); turns--;) {
            g_autofree char *text = random_text(dice);
            g_autofree char *prompt = g_strconcat(turns ? "an older" : "the latest", text, NULL);
            history_add_prompt(&history, &(Prompt){prompt, &(Attachment){"p", "image/png", "AAAA"},
                                                   g_rand_boolean(dice)});
            for (int steps = g_rand_int_range(dice, 0, 6); steps--;)
                add_random_step(&history, dice);
        }
        g_autoptr(json_t) before = json_deep_copy(messages);
        size_t room = (size_t)1500 << g_rand_int_range(dice, 0, 6), size = history_size(&history);
        history.settled = json_array_size(messages);
        g_assert_cmpint(history_shorten(&history, room), ==, size > room);
        g_assert_cmpuint(history_size(&history), <=, room);
        g_assert_cmpint(history_drop_reasoning(&(History){messages}) && size > room, ==, false);
        assert_acceptable(&history);
        /* What is saved in pieces depends on this. */
        for (size_t i = 0; size > room && i < history.settled; i++)
            g_assert_true(json_equal(json_array_get(before, i), json_array_get(messages, i)));
    }
}

TEST(an_edit_keeps_line_endings)
{
    static const struct {
        const char *file, *old, *new, *expected;
    } cases[] = {
        {"a\r\nb\r\n", "a", "x\ny", "x\r\ny\r\nb\r\n"},
        {"a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n"},
        {"a\r\nb\nc\n", "a\nb", "x\ny", "x\r\ny\nc\n"},
        {"a\r\nb\nc\n", "b\nc", "x\ny", "a\r\nx\ny\n"},
        {"aa", "a", "aa", "aaaa"},
        {"aaaaaa", "a", "too long", NULL},
        {"a", "", "b", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(GString) file = g_string_new(cases[i].file);
        g_autoptr(GString) result = text_replace(file, cases[i].old, cases[i].new, true, 20, NULL);
        g_assert_cmpstr(result ? result->str : NULL, ==, cases[i].expected);
    }
}

TEST(a_refusal_is_passing_final_or_too_long)
{
    static const struct {
        const char *body, *header, *value;
        unsigned status;
        SetbackKind kind;
    } cases[] = {
        {"overloaded_error", NULL, NULL, 529, SETBACK_PASSING},
        {"", NULL, NULL, 408, SETBACK_PASSING},
        {"", "x-should-retry", "true", 400, SETBACK_PASSING},
        {"", "retry-after", "Thu, 01 Jan 2015 00:00:00 GMT", 429, SETBACK_PASSING},
        {"", "retry-after", "Fri, 01 Jan 2100 00:00:00 GMT", 429, SETBACK_FINAL},
        {"", "retry-after", "1e400", 429, SETBACK_FINAL},
        {"enforced_spend_limit_reached", "x-should-retry", "true", 429, SETBACK_FINAL},
        {"credit_balance_exhausted", NULL, NULL, 429, SETBACK_FINAL},
        {"", NULL, NULL, 403, SETBACK_FINAL},
        {"invalid_request_error", NULL, NULL, 200, SETBACK_FINAL},
        {"context_length_exceeded", "x-should-retry", "false", 400, SETBACK_TOO_LONG},
        {"", NULL, NULL, 413, SETBACK_TOO_LONG},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(Headers) headers = headers_new();
        if (cases[i].header)
            headers_add(headers, cases[i].header, cases[i].value);
        g_assert_cmpint(setback_read(cases[i].status, headers, cases[i].body).kind, ==,
                        cases[i].kind);
    }
    g_assert_cmpint(setback_delay_ms(&(Setback){0}, 2, 1), ==, 750);
    g_assert_cmpint(setback_delay_ms(&(Setback){0}, 100, 0), ==, 30000);
}
