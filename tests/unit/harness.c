/* What the real agent does is tested end to end. These are the lines that it seldom sends. */
#include "harness/claude.h"
#include "harness/lines.h"
#include "unit.h"

static void collect(void *events, EventType type, json_t *message)
{
    json_array_append_new(events, event_new(type, "session", message));
}

typedef struct {
    void *state;
    Exchange exchange;
} Talk;

static Talk talk_new(void)
{
    Talk talk = {claude_harness.open(&claude_harness, &(AgentOptions){0}),
                 {collect, json_array(), g_string_new(NULL)}};
    claude_harness.prompt(talk.state, &(Prompt){"Hello"}, &talk.exchange);
    g_string_truncate(talk.exchange.to_agent, 0);
    return talk;
}

static void talk_clear(Talk *talk)
{
    claude_harness.close(talk->state);
    json_decref(talk->exchange.data);
    json_decref(talk->exchange.ending);
    g_string_free(talk->exchange.to_agent, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Talk, talk_clear)

/* JSON with single quotes, for the reader's sake. */
static json_t *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    return must(json_loads(quoted, JSON_DECODE_ANY, NULL));
}

static void hear(Talk *talk, const char *text)
{
    g_autoptr(json_t) line = parse(text);
    claude_harness.receive(talk->state, line, &talk->exchange);
}

static const json_t *message_at(const Talk *talk, size_t index)
{
    return event_message(json_array_get(talk->exchange.data, index));
}

TEST(an_answer_that_was_not_streamed_is_shown_whole)
{
    g_auto(Talk) talk = talk_new();
    hear(&talk, "{'type':'assistant','parent_tool_use_id':'t','message':{'id':'s','content':[{'"
                "type':'text','text':'aside'}]}}");
    hear(&talk,
         "{'type':'assistant','message':{'id':'m','content':[{'type':'text','text':'Whole'}]}}");
    g_assert_cmpuint(json_array_size(talk.exchange.data), ==, 3);
    g_assert_cmpstr(json_get_string(message_at(&talk, 1), "delta"), ==, "Whole");
}

TEST(a_turn_that_the_agent_began_does_not_end_ours)
{
    g_auto(Talk) talk = talk_new();
    hear(&talk, "{'type':'result','origin':{'kind':'task-notification'},'result':'its own'}");
    g_assert_null(talk.exchange.ending);
    hear(&talk, "{'type':'stream_event','event':{'type':'content_block_start','index':0,'content_"
                "block':{'type':'text'}}}");
    hear(&talk, "{'subtype':'success','is_error':true,'result':'API Error: 402','type':'result'}");
    g_assert_cmpstr(json_get_string(talk.exchange.ending, "error_message"), ==, "API Error: 402");
    g_assert_cmpstr(json_get_string(message_at(&talk, 1), "item_status"), ==, "failed");
}

TEST(a_question_gets_an_answer)
{
    g_auto(Talk) talk = talk_new();
    hear(&talk,
         "{'type':'control_request','request_id':'r1','request':{'subtype':'can_use_tool'}}");
    assert_contains(talk.exchange.to_agent->str, "\"request_id\":\"r1\"");
}

/* Replaces or removes some part of the value, at any depth. */
static void damage(json_t *value, GRand *dice)
{
    static const char *const junk[] = {"null", "-1", "[]", "{}", "''", "[null]", "'text'", "true"};
    size_t size = json_array_size(value) + json_object_size(value);
    if (!size)
        return;
    size_t index = g_rand_int_range(dice, 0, (int)size);
    void *member = json_object_iter(value);
    for (size_t i = 0; member && i < index; i++)
        member = json_object_iter_next(value, member);
    json_t *part = member ? json_object_iter_value(member) : json_array_get(value, index);
    if (g_rand_int_range(dice, 0, 3) && (json_is_object(part) || json_is_array(part)))
        damage(part, dice);
    else if (!member)
        json_array_set_new(value, index, parse(junk[g_rand_int_range(dice, 0, COUNT(junk))]));
    else if (g_rand_boolean(dice))
        json_object_iter_set_new(value, member,
                                 parse(junk[g_rand_int_range(dice, 0, COUNT(junk))]));
    else
        json_object_del(value, json_object_iter_key(member));
}

TEST(damaged_lines_give_only_well_formed_events)
{
    static const char *const samples[] = {
        "{'type':'system','subtype':'init','tools':['Bash']}",
        "{'type':'system','subtype':'api_retry','attempt':1}",
        "{'type':'stream_event','event':{'type':'message_start','message':{'id':'m'}}}",
        "{'type':'stream_event','event':{'type':'content_block_start','index':0,'content_block':{'"
        "type':'tool_use','id':'t','name':'Bash'}}}",
        "{'type':'stream_event','event':{'type':'content_block_delta','index':0,'delta':{'partial_"
        "json':'{'}}}",
        "{'type':'stream_event','event':{'type':'content_block_stop','index':0}}",
        "{'type':'assistant','message':{'id':'m','content':[{'type':'tool_use','id':'t','name':'"
        "Agent','input':{'prompt':'p'}}]}}",
        "{'type':'user','message':{'content':[{'type':'tool_result','tool_use_id':'t','content':[{'"
        "text':'x'}]}]}}",
        "{'type':'control_request','request_id':'r'}",
        "{'type':'result','is_error':true,'errors':['e'],'usage':{'input_tokens':1},'total_cost_"
        "usd':1}",
    };
    g_autoptr(GRand) dice = unit_dice();
    g_auto(Talk) talk = talk_new();
    for (int round = 0; round < 20000; round++) {
        g_autoptr(json_t) line = parse(samples[g_rand_int_range(dice, 0, COUNT(samples))]);
        for (int hits = g_rand_int_range(dice, 0, 3); hits; hits--)
            damage(line, dice);
        claude_harness.receive(talk.state, line, &talk.exchange);
        g_clear_pointer(&talk.exchange.ending, json_decref);
    }
    g_assert_cmpuint(json_array_size(talk.exchange.data), >, 1000);
    for (size_t i = 0; i < json_array_size(talk.exchange.data); i++)
        g_assert_nonnull(json_get_string(message_at(&talk, i), "event_id"));
}

TEST(lines_come_whole_from_any_pieces_and_junk_is_skipped)
{
    static const char text[] = "warning: not JSON\n{\"n\":\"a\"}\r\n\n[1]\n{\"n\":\"\\u0000\\ud83d "
                               "\\ud83d\\ude00\\\\u0000\\udc00\"}\n{\"n\":\\u12\n{\"n\":\"z\"}\n{";
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        Lines lines;
        lines_init(&lines);
        g_autoptr(GString) seen = g_string_new(NULL);
        for (size_t at = 0, part; at < strlen(text); at += part) {
            part = g_rand_int_range(dice, 1, 30);
            lines_feed(&lines, text + at, part = MIN(part, strlen(text) - at));
            for (json_t *line; (line = lines_next(&lines)); json_decref(line))
                g_string_append(seen, json_get_string(line, "n"));
        }
        g_assert_cmpstr(seen->str, ==, "a\ufffd\ufffd \U0001f600\\u0000\ufffdz");
        lines_clear(&lines);
    }
}

TEST(an_endless_line_takes_bounded_memory)
{
    g_autofree char *megabyte = g_strnfill(1 << 20, ' ');
    Lines lines;
    lines_init(&lines);
    for (size_t fed = 0; fed < 2 * AGENT_LINE_MAX; fed += 1 << 20) {
        lines_feed(&lines, megabyte, 1 << 20);
        g_assert_null(lines_next(&lines));
        g_assert_cmpuint(lines.pending->len, <=, AGENT_LINE_MAX);
    }
    lines_feed(&lines, "{\"n\":1}\n{\"n\":2}\n", 16);
    g_autoptr(json_t) next = lines_next(&lines);
    g_assert_cmpint(json_get_integer(next, "n"), ==, 2);
    lines_clear(&lines);
}
