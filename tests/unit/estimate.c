#include "gateway/estimate.h"

#include "base/csv.h"
#include "gateway/figures.h"
#include "gateway/reach.h"
#include "gateway/splice.h"
#include "unit.h"

static GByteArray *body_of(const char *text)
{
    return g_byte_array_new_take((guint8 *)unit_requote(text), strlen(text));
}

static void assert_body(const GByteArray *body, const char *text)
{
    g_autofree char *seen = g_strdelimit(g_strndup((char *)body->data, body->len), "\"", '\'');
    g_assert_cmpstr(seen, ==, text);
}

TEST(a_lowered_cap_changes_nothing_else)
{
    static const struct {
        ModelApi api;
        const char *call;
        gint64 output;
        const char *lowered;
    } cases[] = {
        {API_MESSAGES, " { 'seed': 18446744073709551615, 'max\\u005ftokens' : 9e3 }", 9000,
         " { 'seed': 18446744073709551615, 'max\\u005ftokens' : 2000}"},
        {API_MESSAGES, "{'thinking':{'budget_tokens':8000},'max_tokens':9000}", 9000,
         "{'thinking':{'budget_tokens':1500},'max_tokens':2000}"},
        {API_MESSAGES, "{'max_tokens':9000,'thinking':{'budget_tokens':1024}}", 9000,
         "{'max_tokens':2000,'thinking':{'budget_tokens':1024}}"},
        {API_CHAT, "{'model':'gpt-4o','x':{'max_tokens':1}}", 16384,
         "{'max_completion_tokens':2000,'model':'gpt-4o','x':{'max_tokens':1}}"},
        {API_CHAT, "{'model':'llama','max_tokens':-1}", 128000,
         "{'model':'llama','max_tokens':2000}"},
        {API_CHAT, "{'max_tokens':1,'max_completion_tokens':5000}", 5000,
         "{'max_tokens':2000,'max_completion_tokens':2000}"},
        {API_CHAT, "{'max_tokens':'9','max_completion_tokens':1}", 128000,
         "{'max_tokens':2000,'max_completion_tokens':2000}"},
        {API_RESPONSES, "{}", 128000, "{'max_output_tokens':2000}"},
        {API_RESPONSES, "{'max_output_tokens':1e300}", 1000000000, "{'max_output_tokens':2000}"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(GByteArray) body = body_of(cases[i].call);
        g_autoptr(json_t) call = must(model_call_parse(body));
        Estimate estimate = estimate_call(NULL, cases[i].api, call, body->len);
        g_assert_cmpint(estimate.output, ==, cases[i].output);
        estimate_lower_cap(&estimate, 2000, body);
        assert_body(body, cases[i].lowered);
    }
}

static Estimate estimate_of(ModelApi api, const char *text)
{
    g_autoptr(GByteArray) body = body_of(text);
    g_autoptr(json_t) call = must(model_call_parse(body));
    return estimate_call(NULL, api, call, body->len);
}

TEST(only_a_real_picture_is_counted_in_place_of_its_bytes)
{
    static const struct {
        ModelApi api;
        const char *call;
        bool is_text;
    } cases[] = {
        {API_MESSAGES, "{'messages':[{'content':[{'content':[{'source':PICTURE}]}]}]}", false},
        {API_MESSAGES, "{'messages':[{'content':[{'input':{'source':PICTURE}}]}]}", true},
        {API_CHAT, "{'messages':[{'content':[{'image_url':{'url':'data:image/BYTES'}}]}]}", false},
        {API_RESPONSES, "{'input':[{'output':[{'image_url':'data:image/BYTES'}]}]}", false},
        {API_RESPONSES, "{'tools':[{'parameters':{'url':'data:image/BYTES'}}]}", true},
    };
    g_autofree char *bytes = g_strnfill(100000, 'A');
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(GString) call = g_string_new(cases[i].call);
        g_string_replace(call, "PICTURE",
                         "{'type':'base64','media_type':'image/png','data':'BYTES'}", 1);
        g_string_replace(call, "BYTES", bytes, 1);
        g_assert_cmpint(estimate_of(cases[i].api, call->str).input_most > 100000, ==,
                        cases[i].is_text);
    }
}

TEST(what_a_request_does_not_show_is_reserved_too)
{
    g_assert_cmpint(estimate_of(API_RESPONSES, "{'input':'Hi'}").input_most, <, 200);
    g_assert_cmpint(estimate_of(API_RESPONSES, "{'previous_response_id':'r'}").input_most, >,
                    1000000);
    g_assert_cmpint(estimate_of(API_MESSAGES, "{'tools':[{'type':'web_search_1'}]}").input_most, >,
                    1000000);
    Estimate picture = estimate_of(
        API_MESSAGES, "{'source':{'type':'base64','media_type':'image/png','data':'AAAA'}}");
    g_assert_cmpint(picture.input_likely, >, 1600);
    Estimate several = estimate_of(API_CHAT, "{'n':3}");
    g_assert_cmpint(estimate_tokens(&several, 0, 100).output, ==, 300);
}

static json_t *random_value(GRand *dice, int depth)
{
    static const char *const words[] = {"cap", "outer", "\\", "\"", "}", ",", "\"cap\":", "]é{"};
    int kind = g_rand_int_range(dice, depth ? 0 : 3, depth < 4 ? 4 : 2);
    if (kind < 2)
        return kind ? json_string(words[g_rand_int(dice) % COUNT(words)]) : json_integer(depth);
    json_t *value = kind == 2 ? json_array() : json_object();
    for (int count = g_rand_int_range(dice, 0, 5); count--;)
        if (kind == 2)
            json_array_append_new(value, random_value(dice, depth + 1));
        else
            json_object_set_new(value, words[g_rand_int(dice) % COUNT(words)],
                                random_value(dice, depth + 1));
    return value;
}

TEST(a_splice_does_what_the_parser_would)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 2000; round++) {
        g_autoptr(json_t) call = random_value(dice, 0);
        char *text =
            json_dumps(call, round % 3 ? JSON_COMPACT : JSON_INDENT(2) | JSON_ENSURE_ASCII);
        g_autoptr(GByteArray) body = g_byte_array_new_take((guint8 *)text, strlen(text));
        const char *outer = round % 2 ? "outer" : NULL;
        splice_member(body, outer, "cap", "77");
        if (outer && !json_is_object(json_object_get(call, outer)))
            json_object_set_new(call, outer, json_object());
        json_object_set_new(outer ? json_object_get(call, outer) : call, "cap", json_integer(77));
        g_autoptr(json_t) spliced =
            json_loadb((char *)body->data, body->len, JSON_REJECT_DUPLICATES, NULL);
        g_assert_true(json_equal(spliced, call));
    }
}

typedef struct {
    GRand *dice;
    const char *rest;
} Trickle;

static ssize_t trickle(void *data, char *buffer, size_t size)
{
    Trickle *source = data;
    size_t count = strnlen(source->rest, 1 + g_rand_int(source->dice) % size);
    memcpy(buffer, source->rest, count);
    source->rest += count;
    return (ssize_t)count;
}

#define WORDS "data: {\"choices\":[{\"delta\":{}}],\"usage\":null}\r\n\r\n"

TEST(only_the_chunk_with_the_figures_is_taken_out)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 200; round++) {
        g_autoptr(GByteArray) body = body_of("{}");
        Figures figures = {0};
        figures_request(&figures, body);
        assert_body(body, "{'stream_options':{'include_usage':true}}");
        Trickle source = {dice, WORDS WORDS "data: {\"choices\":[],\"usage\":{}}\n\ndata: [DONE]"};
        g_autoptr(GString) passed = g_string_new(NULL);
        char piece[40];
        for (ssize_t got;
             (got = figures_read(&figures, trickle, &source, piece, sizeof piece)) > 0;)
            g_string_append_len(passed, piece, got);
        g_assert_cmpstr(passed->str, ==, WORDS WORDS "\ndata: [DONE]");
        figures_clear(&figures);
    }
}

TEST(models_are_offered_by_the_price_list_and_the_settings)
{
    static const struct {
        const char *settings, *model;
        bool is_offered;
    } cases[] = {
        {"", "claude-haiku-4-5-20251001", true},
        {"", "openai/gpt-6.3-astra", true},
        {"", "llama3", false},
        {"", "", false},
        {"[prices]\nllama* = 0 0", "llama3", true},
        {"[agent]\nmodel = chat/local/tiny", "local/tiny", true},
        {"[agent]\nmodel = chat/local/tiny", "ny", false},
        {"[allowance]\nmodels = listed, llama*", "llama3", true},
        {"[allowance]\nmodels = listed, llama*", "o1-pro", true},
        {"[allowance]\nmodels = claude-*", "o1-pro", false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *text = cases[i].settings;
        g_autoptr(Settings) settings = must(settings_parse(text, strlen(text), NULL));
        if (model_is_offered(settings, cases[i].model) != cases[i].is_offered)
            g_error("case %zu", i);
    }
}

TEST(a_spreadsheet_finds_no_formula_in_a_table)
{
    g_autoptr(json_t) columns = json_pack("[ss]", "a", "b");
    g_autoptr(json_t) rows =
        json_pack("[{ss si} {ss sf} {ss ss} {sn ss}]", "a", "=1+1", "b", -1, "a", " @x", "b", 0.5,
                  "a", "-\"x\",\n", "b", "x;=1", "a", "b", "\t+1");
    g_autofree char *text = csv_format(columns, rows);
    g_assert_cmpstr(
        text, ==,
        "a,b\r\n'=1+1,-1\r\n' @x,0.500000\r\n\"'-\"\"x\"\",\n\",\"x;=1\"\r\n,\"'\t+1\"\r\n");
}
