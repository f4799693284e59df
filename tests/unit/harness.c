/* What the real agent does is tested end to end. These are the lines that it seldom sends. */
#include "harness/acp.h"
#include "harness/claude.h"
#include "harness/codex.h"
#include "harness/held.h"
#include "harness/lines.h"
#include "harness/opencode.h"
#include "policy/guards.h"
#include "unit.h"

static void collect(void *events, EventType type, json_t *message)
{
    json_array_append_new(events, event_new(type, "session", message));
}

typedef struct {
    const Harness *harness;
    void *state;
    Exchange exchange;
} Talk;

static Talk talk_with(const Harness *harness, bool asks)
{
    g_autoptr(Policy) policy = policy_parse(NULL, NULL);
    AgentOptions options = {&(Management){policy}, "id", "id", "/workspace", .asks = asks};
    Talk talk = {
        harness, harness->open(harness, &options), {collect, json_array(), g_string_new(NULL)}};
    harness->prompt(talk.state, &(Prompt){"Hello"}, &talk.exchange);
    g_string_truncate(talk.exchange.to_agent, 0);
    return talk;
}

static Talk talk_new(void)
{
    return talk_with(&claude_harness, false);
}

static void talk_clear(Talk *talk)
{
    talk->harness->close(talk->state);
    json_decref(talk->exchange.data);
    json_decref(talk->exchange.ending);
    g_string_free(talk->exchange.to_agent, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Talk, talk_clear)

static void hear(Talk *talk, const char *text)
{
    g_autoptr(json_t) line = unit_json(text);
    talk->harness->receive(talk->state, line, &talk->exchange);
}

static const json_t *message_at(const Talk *talk, size_t index)
{
    return event_message(json_array_get(talk->exchange.data, index));
}

TEST(an_answer_that_was_not_streamed_is_shown_whole)
{
    g_auto(Talk) talk = talk_new();
    hear(&talk, "{'type':'assistant','parent_tool_use_id':'t','message':{'id':'s',"
                "'content':[{'type':'text','text':'aside'}]}}");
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
    hear(&talk, "{'type':'stream_event','event':{'type':'content_block_start','index':0,"
                "'content_block':{'type':'text'}}}");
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

static const char *const codex_lines[] = {
    "{'id':1,'result':{}}",
    "{'id':2,'result':{'thread':{'id':'t'},'model':'m'}}",
    "{'id':3,'result':{'turn':{'id':'u'}}}",
    "{'method':'item/agentMessage/delta','params':{'threadId':'t','itemId':'m','delta':'Hi'}}",
    "{'method':'item/completed','params':{'threadId':'t','item':{'type':'reasoning','id':'r',"
    "'summary':['s']}}}",
    "{'method':'item/started','params':{'item':{'type':'commandExecution','id':'c',"
    "'command':'sh -c ls'}}}",
    "{'method':'item/started','params':{'item':{'type':'mcpToolCall','id':'p','arguments':{}}}}",
    "{'method':'item/started','params':{'item':{'type':'fileChange','id':'f',"
    "'changes':[{'path':'a','kind':{'type':'add'}}]}}}",
    "{'id':0,'method':'item/commandExecution/requestApproval','params':{'command':'ls'}}",
    "{'id':1,'method':'item/fileChange/requestApproval','params':{'itemId':'f'}}",
    "{'id':2,'method':'item/tool/requestUserInput','params':{'questions':[{'id':'q',"
    "'options':[{'label':'a'}]}]}}",
    "{'method':'item/completed','params':{'threadId':'t','item':{'id':'c','status':'failed',"
    "'aggregatedOutput':'o'}}}",
    "{'method':'item/completed','params':{'threadId':'t','item':{'questions':[{'title':'q',"
    "'options':['a']}]}}}",
    "{'method':'hook/completed','params':{'run':{'id':'a:b','eventName':'preToolUse',"
    "'status':'blocked','entries':[{'text':'no'}]}}}",
    "{'method':'error','params':{'willRetry':true,"
    "'error':{'codexErrorInfo':{'k':{'httpStatusCode':500}}}}}",
    "{'method':'thread/tokenUsage/updated','params':{'threadId':'t',"
    "'tokenUsage':{'last':{'inputTokens':1},'modelContextWindow':9}}}",
    "{'method':'turn/completed','params':{'threadId':'t','turn':{'id':'u','status':'failed',"
    "'error':{'message':'e'}}}}",
    "{'id':4,'error':{'message':'e','data':{'details':'d'}}}",
    NULL,
};

#define UPDATE(fields)                                                                             \
    "{'method':'session/update','params':{'update':{'sessionUpdate':" fields "}}}"

static const char *const acp_lines[] = {
    "{'id':1,'result':{'agentCapabilities':{'loadSession':true}}}",
    "{'id':2,'result':{'sessionId':'s','configOptions':[{'id':'m','category':'model',"
    "'currentValue':'v'}]}}",
    UPDATE("'agent_thought_chunk','content':{'text':'Hm'}"),
    UPDATE("'agent_message_chunk','content':{'text':'Hi'}"),
    UPDATE("'tool_call','toolCallId':'c','title':'a','kind':'read','locations':[{'path':'a'}]"),
    "{'id':0,'method':'session/request_permission','params':{'sessionId':'s',"
    "'_meta':{'afterCall':'c'},'toolCall':{'toolCallId':'c','rawInput':{'a':1}},"
    "'options':[{'kind':'allow_once','optionId':'y'}]}}",
    UPDATE("'tool_call_update','toolCallId':'c','status':'completed',"
           "'content':[{'content':{'text':'o'}}]"),
    "{'id':1,'method':'elicitation/create','params':{'message':'m',"
    "'requestedSchema':{'properties':{'a':{'oneOf':[{'const':'x'}]},'b':{'type':'array',"
    "'items':{'enum':['y']}}}}}}",
    UPDATE("'usage_update','used':1,'size':9"),
    "{'method':'_paddock/retry','params':{'attempt':1}}",
    "{'id':3,'result':{'stopReason':'end_turn'}}",
    NULL,
};

static Talk talk_begun(const Harness *harness, const char *const *lines, int count)
{
    Talk talk = talk_with(harness, true);
    for (int i = 0; i < count; i++)
        hear(&talk, lines[i]);
    g_string_truncate(talk.exchange.to_agent, 0);
    return talk;
}

/* To the latest event, if that is a request. */
static void answer(Talk *talk, bool allows, char **texts)
{
    const json_t *latest = message_at(talk, json_array_size(talk->exchange.data) - 1);
    const char *id = json_get_string(json_object_get(latest, "metadata"), "request_id");
    if (id)
        talk->harness->answer(talk->state, &(Answer){(char *)id, allows, texts}, &talk->exchange);
}

TEST(an_unknown_request_is_refused_and_an_unknown_notice_passed_over)
{
    for (const Harness *const *harness =
             (const Harness *[]){&codex_harness, &opencode_harness, NULL};
         *harness; harness++) {
        g_auto(Talk) talk = talk_with(*harness, false);
        hear(&talk, "{'method':'from/the/future'}");
        hear(&talk, "{'id':99,'result':{}}");
        g_assert_cmpstr(talk.exchange.to_agent->str, ==, "");
        hear(&talk, "{'id':'x','method':'from/the/future'}");
        assert_contains(talk.exchange.to_agent->str, "\"id\":\"x\",\"error\":{\"code\":-32601");
        g_assert_null(talk.exchange.ending);
    }
}

TEST(a_question_in_passing_holds_the_turn_open)
{
    g_auto(Talk) talk = talk_begun(&codex_harness, codex_lines, 3);
    hear(&talk, "{'method':'item/completed','params':{'threadId':'t',"
                "'item':{'questions':[{'title':'Which?'}]}}}");
    hear(&talk, "{'method':'turn/completed','params':{'threadId':'t','turn':{'id':'u',"
                "'status':'completed'}}}");
    g_assert_cmpstr(talk.exchange.to_agent->str, ==, "");
    answer(&talk, true, (char *[]){"That", NULL});
    assert_contains(talk.exchange.to_agent->str, "> Which?\\n\\nThat");
}

TEST(a_turn_may_complete_before_it_is_named)
{
    g_auto(Talk) talk = talk_begun(&codex_harness, codex_lines, 2);
    hear(&talk, "{'method':'turn/completed','params':{'threadId':'t','turn':{'id':'u'}}}");
    hear(&talk, "{'id':3,'result':{'turn':{'id':'u'}}}");
    hear(&talk, "{'id':4,'result':{}}");
    assert_contains(json_get_string(talk.exchange.ending, "error_message"), "cut short");
}

TEST(a_form_is_filled_with_values_of_its_own_types)
{
    g_auto(Talk) talk = talk_begun(&opencode_harness, acp_lines, 2);
    hear(&talk, "{'id':7,'method':'elicitation/create',"
                "'params':{'requestedSchema':{'properties':{'a':{'oneOf':[{'const':'x',"
                "'title':'Ex'}]},'b':{'type':'boolean'},'c':{'type':'integer'},"
                "'d':{'type':'array'},'e':{'type':'string'}}}}}");
    answer(&talk, true, (char *[]){"Ex", "no", "3", "y", "4", NULL});
    assert_contains(talk.exchange.to_agent->str,
                    "{\"a\":\"x\",\"b\":false,\"c\":3,\"d\":[\"y\"],\"e\":\"4\"}");
}

TEST(a_forms_message_is_not_copied_whole_for_each_field)
{
    g_auto(Talk) talk = talk_begun(&opencode_harness, acp_lines, 2);
    g_autofree char *message = g_strnfill(1 << 20, 'a');
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line,
                    "{'id':7,'method':'elicitation/create','params':{'message':'%s',"
                    "'requestedSchema':{'properties':{",
                    message);
    for (int i = 0; i < 100; i++)
        g_string_append_printf(line, "'%d':{},", i);
    hear(&talk, g_string_append(line, "'last':{}}}}}")->str);
    const json_t *asked = message_at(&talk, json_array_size(talk.exchange.data) - 1);
    const json_t *questions = json_object_get(json_object_get(asked, "metadata"), "questions");
    g_assert_cmpuint(json_array_size(questions), ==, QUESTIONS_MAX);
    g_assert_cmpuint(json_dumpb(asked, NULL, 0, 0), <, strlen(message));
}

TEST(a_request_waits_for_its_call_and_names_the_files_of_a_patch)
{
    g_auto(Talk) talk = talk_begun(&opencode_harness, acp_lines, 2);
    hear(&talk, "{'id':7,'method':'session/request_permission','params':{'sessionId':'s',"
                "'_meta':{'afterCall':'c'},'toolCall':{'toolCallId':'c'}}}");
    g_assert_cmpuint(json_array_size(talk.exchange.data), ==, 1);
    hear(&talk,
         UPDATE(
             "'tool_call','toolCallId':'c','title':'apply_patch','status':'in_progress','rawInput':"
             "{'patchText':"
             "'*** Begin Patch\\n*** Add File: a\\n+b: c\\n*** Delete File: d\\n*** End Patch'}"));
    const json_t *request = message_at(&talk, json_array_size(talk.exchange.data) - 1);
    g_assert_nonnull(json_get_string(json_object_get(request, "metadata"), "request_id"));
    g_assert_cmpstr(json_get_string(json_object_get(request, "metadata"), "summary"), ==, "a, d");
}

TEST(an_acp_call_is_judged_however_it_is_described)
{
    static const char *const calls[] = {
        "'title':'env','kind':'execute'",
        "'kind':'execute','rawInput':{'command':['bash','-lc','env']}",
        "'kind':'execute','rawInput':{'cmd':'env'}",
        "'kind':'read','rawInput':{'path':'.env'}",
        "'kind':'read','rawInput':{'name':'x'},'locations':[{'path':'.env'}]",
    };
    const Harness described = {.open = acp_open, ACP_PROTOCOL};
    for (size_t i = 0; i < COUNT(calls); i++) {
        g_auto(Talk) talk = talk_begun(&described, acp_lines, 2);
        hear(&talk, UPDATE("'tool_call','toolCallId':'c','title':'Preparing'"));
        g_autofree char *request =
            g_strdup_printf("{'id':7,'method':'session/request_permission',"
                            "'params':{'sessionId':'s','toolCall':{'toolCallId':'c',%s}}}",
                            calls[i]);
        hear(&talk, request);
        assert_contains(talk.exchange.to_agent->str, BLOCK_PREFACE);
    }
}

TEST(other_agents_tools_are_judged_as_their_equivalents)
{
    static const struct {
        const char *tool, *input;
        bool is_blocked;
    } calls[] = {
        {"read", "{'filePath':'.env'}", true}, {"read", "{'filePath':'.env.example'}", false},
        {"grep", "{'include':'.env'}", true},  {"apply_patch", "{'command':'env'}", false},
        {"spawn_agent", "{}", true},           {"task", "{}", true},
    };
    g_autoptr(json_t) source = unit_json("{'denied_tools':['Agent']}");
    g_autoptr(Policy) policy = must(policy_parse(source, NULL));
    for (size_t i = 0; i < COUNT(calls); i++) {
        g_autoptr(json_t) input = unit_json(calls[i].input);
        g_assert_cmpint(guards_judge(policy, calls[i].tool, input, NULL) != NULL, ==,
                        calls[i].is_blocked);
    }
}

TEST(a_session_id_cannot_be_a_path_or_an_option)
{
    for (const char *const *id = STRV("../x", "-x", "a b", ""); *id; id++) {
        g_auto(Talk) talk = talk_begun(&codex_harness, codex_lines, 1);
        g_autofree char *line = g_strdup_printf("{'id':2,'result':{'thread':{'id':'%s'}}}", *id);
        hear(&talk, line);
        g_assert_cmpstr(talk.exchange.session_id, ==, "");
        assert_contains(json_get_string(talk.exchange.ending, "error_message"), "no usable id");
    }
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
        json_array_set_new(value, index, unit_json(junk[g_rand_int_range(dice, 0, COUNT(junk))]));
    else if (g_rand_boolean(dice))
        json_object_iter_set_new(value, member,
                                 unit_json(junk[g_rand_int_range(dice, 0, COUNT(junk))]));
    else
        json_object_del(value, json_object_iter_key(member));
}

static void assert_well_formed(const Talk *talk)
{
    for (size_t i = 0; i < json_array_size(talk->exchange.data); i++)
        g_assert_nonnull(json_get_string(message_at(talk, i), "event_id"));
    g_auto(GStrv) sent = g_strsplit(talk->exchange.to_agent->str, "\n", -1);
    for (char **line = sent; *line && line[1]; line++)
        json_decref(must(json_loads(*line, 0, NULL)));
    g_assert_true(!talk->exchange.ending || json_object_get(talk->exchange.ending, "metadata"));
}

/* Conversations that go through the samples in order, with jumps, answers and stops. */
static void feed_damaged(const Harness *harness, const char *const *samples)
{
    g_autoptr(GRand) dice = unit_dice();
    int count = (int)g_strv_length((char **)samples);
    size_t events = 0;
    for (int round = 0; round < 600; round++) {
        g_auto(Talk) talk = talk_with(harness, g_rand_boolean(dice));
        for (int step = 0; step < 2 * count; step++) {
            int chance = g_rand_int_range(dice, 0, 40);
            g_autoptr(json_t) line =
                unit_json(samples[chance < 4 ? g_rand_int_range(dice, 0, count) : step % count]);
            for (int hits = g_rand_int_range(dice, 0, step < 3 ? 2 : 3); hits; hits--)
                damage(line, dice);
            harness->receive(talk.state, line, &talk.exchange);
            if (chance > 20)
                answer(&talk, chance % 2, chance % 3 ? (char *[]){"x", NULL} : NULL);
            if (chance == 4)
                harness->interrupt(talk.state, &talk.exchange);
            if (!talk.exchange.ending)
                continue;
            assert_well_formed(&talk);
            g_clear_pointer(&talk.exchange.ending, json_decref);
            harness->prompt(talk.state, &(Prompt){"Again"}, &talk.exchange);
        }
        assert_well_formed(&talk);
        events += json_array_size(talk.exchange.data);
    }
    g_assert_cmpuint(events, >, 1000);
}

TEST(damaged_lines_of_codex_give_only_well_formed_events)
{
    feed_damaged(&codex_harness, codex_lines);
}

TEST(damaged_lines_of_acp_give_only_well_formed_events)
{
    g_autoptr(Settings) settings = must(settings_parse("[harness any]\ncommand = any", 27, NULL));
    feed_damaged(must((void *)harness_find("any", settings, NULL)), acp_lines);
}

TEST(damaged_lines_of_claude_give_only_well_formed_events)
{
    static const char *const samples[] = {
        "{'type':'system','subtype':'init','tools':['Bash']}",
        "{'type':'system','subtype':'api_retry','attempt':1}",
        "{'type':'stream_event','event':{'type':'message_start','message':{'id':'m'}}}",
        "{'type':'stream_event','event':{'type':'content_block_start','index':0,"
        "'content_block':{'type':'tool_use','id':'t','name':'Bash'}}}",
        "{'type':'stream_event','event':{'type':'content_block_delta','index':0,"
        "'delta':{'partial_json':'{'}}}",
        "{'type':'stream_event','event':{'type':'content_block_stop','index':0}}",
        "{'type':'assistant','message':{'id':'m','content':[{'type':'tool_use','id':'t',"
        "'name':'Agent','input':{'prompt':'p'}}]}}",
        "{'type':'user','message':{'content':[{'type':'tool_result','tool_use_id':'t',"
        "'content':[{'text':'x'}]}]}}",
        "{'type':'control_request','request_id':'r','request':{'subtype':'can_use_tool',"
        "'input':{}}}",
        "{'type':'control_request','request_id':'q','request':{'subtype':'can_use_tool',"
        "'tool_name':'AskUserQuestion','input':{'questions':[{'question':'q'}]}}}",
        "{'type':'result','is_error':true,'errors':['e'],'usage':{'input_tokens':1},"
        "'total_cost_usd':1}",
        NULL,
    };
    feed_damaged(&claude_harness, samples);
}

TEST(lines_come_whole_from_any_pieces_and_junk_is_skipped)
{
    static const char text[] = "warning: not JSON\n{\"n\":\"a\"}\r\n\n[1]\n{\"n\":\"\\u0000\\ud83d "
                               "\\ud83d\\ude00\\\\u0000\\udc00\"}\n{\"n\":\\u12\n"
                               "{\"n\":\"z\",\"huge\":99999999999999999999}\n{";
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

/* A second one of that size finds no room, far below the limit on their number. */
TEST(what_an_agent_leaves_with_us_is_limited_in_bytes)
{
    g_autofree char *bulk = g_strnfill(HELD_MAX / 2, 'a');
    g_autoptr(json_t) padding = json_stringn_nocheck(bulk, HELD_MAX / 2);
    const struct {
        const Harness *harness;
        const char *line, *holder, *refusal;
    } cases[] = {
        {&claude_harness, "{'type':'control_request','request':{'subtype':'can_use_tool'}}",
         "request", "Not supported"},
        {&codex_harness, "{'id':0,'method':'item/fileChange/requestApproval','params':{}}",
         "params", "Too many requests"},
        {&opencode_harness, "{'id':0,'method':'elicitation/create','params':{}}", "params",
         "Too many requests"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_auto(Talk) talk = talk_with(cases[i].harness, true);
        for (const char *const *id = STRV("first", "second"); *id; id++) {
            g_assert_cmpstr(talk.exchange.to_agent->str, ==, "");
            g_autoptr(json_t) line = unit_json(cases[i].line);
            json_object_set_new(line, "request_id", json_string(*id));
            json_object_set(json_object_get(line, cases[i].holder), "padding", padding);
            talk.harness->receive(talk.state, line, &talk.exchange);
        }
        assert_contains(talk.exchange.to_agent->str, cases[i].refusal);
        g_assert_cmpuint(json_array_size(talk.exchange.data), ==, 1);
    }
}
