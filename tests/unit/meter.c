#include "gateway/meter.h"

#include "gateway/prices.h"
#include "gateway/reach.h"
#include "unit.h"

#define START                                                                                      \
    "event: message_start\r\ndata: "                                                               \
    "{\"type\":\"message_start\",\"message\":{\"model\":\"m\",\"usage\":"                          \
    "{\"input_tokens\":10,\"output_tokens\":1,\"cache_read_input_tokens\":30,\"cache_creation_"    \
    "input_tokens\":40}}}\r\n\r\n"

/* What the model writes must not count. */
#define TEXT                                                                                       \
    "data: {\"type\":\"content_block_delta\",\"delta\":{\"usage\":{\"output_tokens\":999},"        \
    "\"text\":\"\\ndata: {\\\"usage\\\":{\\\"output_tokens\\\":999}}\"}}\n\n"

#define END                                                                                        \
    "data:{\"type\":\"message_delta\",\"usage\":{\"output_tokens\":20,\"input_tokens\":null}}\n\n"

static Meter measure(const char *text, bool is_event_stream, GRand *dice)
{
    Meter meter;
    meter_init(&meter, strstr(text, "\"object\"") ? VENDOR_OPENAI : VENDOR_ANTHROPIC,
               is_event_stream);
    for (size_t at = 0, size = strlen(text), part; at < size; at += part) {
        part = dice ? (size_t)g_rand_int_range(dice, 1, 50) : size;
        meter_feed(&meter, text + at, part = MIN(part, size - at));
    }
    meter_finish(&meter, 1000, 128000);
    return meter;
}

static void assert_tokens(Meter meter, Tokens expected)
{
    g_assert_cmpmem(&meter.usage.tokens, sizeof(Tokens), &expected, sizeof(Tokens));
    g_assert_cmpstr(meter.model, ==, "m");
}

TEST(a_stream_counts_the_same_in_any_pieces)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++)
        assert_tokens(measure(START TEXT END, true, dice), (Tokens){10, 20, 30, 40});
}

TEST(a_cut_stream_counts_what_it_had_said)
{
    assert_tokens(measure(START TEXT "data: {\"usage\":{\"output_tok", true, NULL),
                  (Tokens){10, 1, 30, 40});
}

TEST(a_whole_answer_counts)
{
    assert_tokens(
        measure("{\n\"model\": \"m\",\n\"usage\": {\"input_tokens\": 3, \"output_tokens\": 4}\n}",
                false, NULL),
        (Tokens){3, 4, 0, 0});
}

TEST(an_endless_line_and_a_negative_figure_are_passed_over)
{
    g_autofree char *filler = g_strnfill(METER_TEXT_MAX + 1, 'x');
    g_autofree char *text =
        g_strconcat(START, filler, "\n" END "data: {\"usage\":{\"output_tokens\":-5}}\n", NULL);
    assert_tokens(measure(text, true, NULL), (Tokens){10, 20, 30, 40});
}

#define RESPONSE_START                                                                             \
    "data: {\"response\":{\"object\":\"response\",\"model\":\"m\",\"usage\":null}}\n\ndata: "      \
    "{\"delta\":\"a\"}\n\ndata: {\"delta\":\"b\"}\n\n"

TEST(openais_two_protocols_count_cached_input_apart)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 100; round++) {
        assert_tokens(
            measure(RESPONSE_START
                    "data: {\"response\":{\"usage\":{\"input_tokens\":40,\"output_tokens\":20,"
                    "\"input_tokens_details\":{\"cached_tokens\":30}}}}\n\n",
                    true, dice),
            (Tokens){10, 20, 30, 0});
        assert_tokens(
            measure("data: {\"object\":\"chunk\",\"model\":\"m\",\"usage\":null}\n\ndata: "
                    "{\"usage\":{\"prompt_tokens\":40,"
                    "\"completion_tokens\":20,\"prompt_tokens_details\":{\"cached_tokens\":99}}}"
                    "\n\ndata: [DONE]\n\n",
                    true, dice),
            (Tokens){0, 20, 40, 0});
    }
}

TEST(hanging_up_before_the_figures_is_not_free)
{
    Meter meter = measure(RESPONSE_START, true, NULL);
    assert_tokens(meter, (Tokens){1000, 2, 0, 0});
    g_assert_true(meter.usage.is_estimate);
    g_assert_false(measure(START END, true, NULL).usage.is_estimate);
}

TEST(a_call_is_priced_by_the_first_row_that_fits)
{
    static const struct {
        const char *model;
        Tokens tokens;
        gint64 cost;
        bool is_estimate;
    } cases[] = {
        {"claude-sonnet-4-5-20250929", {1000, 100, 10000, 100}, 3000 + 1500 + 3000 + 375},
        {"openai/gpt-5-mini-2025-08-07", {1000, 100, 0, 1000}, 250 + 200 + 250},
        {"gpt-5.5", {272000, 100}, 1360000 + 3000},
        {"gpt-5.5", {272000, 100, 2}, 2 * 1360001 + 4500},
        {"claude-opus-99", {1000, 100}, 7500, true},
        {"", {1000, 100}, 15000, true},
        {"local-7b", {1000, 100, 1000}, 0},
    };
    g_autoptr(json_t) own = json_pack("{ss}", "local-*", "0 0");
    for (size_t i = 0; i < COUNT(cases); i++) {
        Usage usage = {cases[i].tokens};
        prices_apply(own, cases[i].model, &usage);
        g_assert_cmpint(usage.cost, ==, cases[i].cost);
        g_assert_cmpint(usage.is_estimate, ==, cases[i].is_estimate);
    }

    /* A date could begin at each dash. To look for one at all of them would be quadratic. */
    g_autofree char *dashes = g_strnfill(8 << 20, '-');
    g_assert_false(price_of(NULL, dashes).is_listed);
}

TEST(openai_is_not_sent_to_the_web)
{
    static const struct {
        const char *call;
        ModelReach reach;
    } cases[] = {
        {"{'tools': [{'type': 'function', 'parameters': {'tools': [{'type': 'mcp'}]}}]}",
         MODEL_REACH_NONE},
        {"{'input': [{'content': [{'image_url': 'data:image/png;base64,'}]}]}", MODEL_REACH_NONE},
        {"{'tools': [{'type': 'web_search', 'external_web_access': false}]}", MODEL_REACH_SEARCH},
        {"{'tools': [{'type': 'web_search'}]}", MODEL_REACH_ANY},
        {"{'input': [{'tools': [{'type': 'namespace', 'tools': [{'type': 'mcp'}]}]}]}",
         MODEL_REACH_ANY},
        {"{'input': [{'output': [{'file_url': 'https://a.invalid'}]}]}", MODEL_REACH_ANY},
        {"{'messages': [{'content': [{'image_url': {'url': 'https://a.invalid'}}]}]}",
         MODEL_REACH_ANY},
        {"{'messages': [{'content': [{'file': {'file_data': 'https://a.invalid'}}]}]}",
         MODEL_REACH_ANY},
        {"{'input': [{'content': [{'file_id': 'https://a.invalid'}]}]}", MODEL_REACH_ANY},
        {"{'input': [{'content': [{'file_data': 'data:,'}, {'file_data': 'AAAA'}]}]}",
         MODEL_REACH_NONE},
        {"{'web_search_options': {}}", MODEL_REACH_ANY},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(json_t) call = unit_json(cases[i].call);
        g_assert_cmpint(model_reach_of(VENDOR_OPENAI, call), ==, cases[i].reach);
    }
}
