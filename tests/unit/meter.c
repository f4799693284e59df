#include "gateway/meter.h"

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
    meter_finish(&meter, 4000);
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
