/* A model's replies to the builtin agent, and the files that its tools show and change. */
#include "audience.h"
#include "harness/builtin/reply.h"
#include "harness/builtin/text.h"

#define ROUNDS 4

static void read_reply(Reply *reply, Pieces *pieces)
{
    while (pieces_next(pieces) && reply_feed(reply, pieces->bytes, pieces->size))
        continue;
    reply_finish(reply);
}

static void describe_reply(const Reply *reply, GString *outcome)
{
    g_string_append_printf(outcome, "%d %s", reply->end, reply->complaint ? reply->complaint : "");
    for (guint i = 0; i < reply->parts->len; i++) {
        const Part *part = reply->parts->pdata[i];
        g_string_append_printf(outcome, "\n%d %s %s", part->kind, part->name ? part->name : "",
                               part->text->str);
    }
}

static void give_results(History *history, const json_t *parts)
{
    g_autoptr(GHashTable) ids = string_set_new();
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        if (!part_is(part, "call"))
            continue;
        g_assert_true(matches("\\A[\\w-]{1,40}\\z", json_get_text(part, "id")));
        g_assert_true(matches("\\A[\\w-]{1,64}\\z", json_get_text(part, "name")));
        g_assert_true(g_hash_table_add(ids, g_strdup(json_get_text(part, "id"))));
        g_assert_true(json_is_object(json_object_get(part, "input")));
        history_set_result(history, part, json_get_text(part, "name"), i % 2);
    }
}

/* Whatever was said, either vendor can be asked next, with roles that alternate. */
static void check_requests(const History *history, const Dialect *dialect)
{
    g_autoptr(json_t) tools = json_pack("[{ss ss s{}}]", "name", "a", "description", "b", "schema");
    Query query = {"model", "Be brief.", tools, history, dialect};
    g_autoptr(json_t) chat = chat_protocol.request(&query);
    g_autoptr(json_t) request = messages_protocol.request(&query);
    assert_sendable(chat);
    assert_sendable(request);
    const json_t *messages = json_object_get(request, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        g_assert_true(
            json_has_string(json_array_get(messages, i), "role", i % 2 ? "assistant" : "user"));
}

/* A conversation of that message several times over, which is then cut to fit. */
static void check_history(History *history, const json_t *parts, size_t room)
{
    static const Attachment picture = {"/workspace/a.png", "image/png", "AAAA"};
    Dialect dialect = {"max_tokens", 32000};
    for (int round = 0; round < ROUNDS; round++) {
        history_add_reply(history, json_deep_copy(parts), "binding");
        history_add_prompt(history, &(Prompt){"Go on", &picture, round == 1});
    }
    check_requests(history, &dialect);
    size_t before = history_size(history);
    g_assert_true(history_shorten(history, room) == (history_size(history) < before));
    check_requests(history, &dialect);
}

static void take_reply(Pieces *pieces, const void *protocol, GString *outcome)
{
    size_t size = pieces->rest.left;
    g_autoptr(Audience) audience = audience_new();
    g_autoptr(json_t) messages = json_array();
    History history = {messages};
    history_add_prompt(&history, &(Prompt){"Hello"});
    Items *items = items_new();
    g_auto(Reply) reply = reply_new(protocol, &history, items, &audience->exchange);
    read_reply(&reply, pieces);
    describe_reply(&reply, outcome);

    bool is_usable = reply.end == REPLY_WHOLE || reply.end == REPLY_TRUNCATED;
    g_autoptr(json_t) parts = is_usable ? reply_accept(&reply) : reply_abandon(&reply);
    audience_assert_no_open_item(audience);
    give_results(&history, parts);
    if (!pieces->dice)
        check_history(&history, parts, 200 + size % 8 * size);
    items_free(items);
}

static void try_messages(Reader input)
{
    g_string_free(same_however_cut(take_reply, input, &messages_protocol), TRUE);
}

static void try_chat(Reader input)
{
    g_string_free(same_however_cut(take_reply, input, &chat_protocol), TRUE);
}

/* No complaint can have a request changed and sent again for ever. */
static void try_complaint(Reader input)
{
    g_autofree char *words = g_utf8_make_valid((const char *)input.at, (gssize)input.left);
    g_autoptr(json_t) messages = json_array();
    History history = {messages};
    history_add_prompt(&history, &(Prompt){"Look", &(Attachment){"/a", "image/png", "AAAA"}, 1});
    Dialect dialect = {"max_tokens", 32000};
    for (int changes = 0; dialect_adapt(&dialect, &history, words); changes++)
        g_assert_cmpint(changes, <, 10);
    check_requests(&history, &dialect);
}

/* The old text, the new text and the file, with a NUL after each of the first two. */
static void try_file(Reader input)
{
    g_autofree char *old = text_of(take_until(&input, '\0'));
    g_autofree char *new = text_of(take_until(&input, '\0'));
    g_autoptr(GString) file = g_string_new_len((const char *)input.at, (gssize)input.left);
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) edited = text_replace(file, old, new, file->len % 2, 8192, &error);
    if (explained(edited, &error))
        g_assert_cmpuint(edited->len, <=, 8192);

    g_autofree char *shown = text_show(file, 1 + strlen(old) % 4, 20, 400, &error);
    if (!explained(shown, &error))
        return;
    assert_utf8(shown);
    g_autofree char *abridged = text_abridge(shown, ABRIDGED_LEAST + strlen(new));
    assert_utf8(abridged);
    g_assert_cmpuint(strlen(abridged), <=, ABRIDGED_LEAST + strlen(new));
}

const Target builtin_target = {
    "builtin",
    4096,
    "harness/builtin/*.c",
    {
        {"messages", try_messages, true},
        {"chat", try_chat, true},
        {"complaint", try_complaint},
        {"file", try_file},
    },
};
