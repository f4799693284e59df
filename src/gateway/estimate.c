#include "gateway/estimate.h"

#include <string.h>

#include "base/string_sets.h"
#include "gateway/reach.h"
#include "gateway/splice.h"

/* No token is shorter than a byte. Prose has about four to a token, and code fewer. */
#define BYTES_PER_TOKEN 3
#define MARGIN_TOKENS 4096
/* What a provider adds to any call, and to one with tools. */
#define FRAME_TOKENS 128
#define TOOL_FRAME_TOKENS 2048
/* A picture is counted by its pixels, however small its file is. */
#define PICTURE_TOKENS_LIKELY 2000
#define PICTURE_TOKENS_MOST 40000
/* A whole context, for input that the request only refers to. */
#define UNSEEN_TOKENS 1000000

#define OUTPUT_LEAST 256
#define THINKING_LEAST 1024 /* Anthropic's rule. It must also be less than the cap. */
#define NUMBER_MOST 1e9
#define ANSWERS_MOST 128

typedef struct {
    ModelApi api;
    gint64 pictures, bytes;
    bool has_unseen;
} Media;

static void note_media(Media *media, const char *key, const json_t *value, const json_t *object,
                       bool is_content)
{
    const char *text = json_string_value(value);
    bool is_inline =
        text && (g_str_equal(key, "data")
                     ? json_has_string(object, "type", "base64")
                     : g_str_has_prefix(text, "data:") &&
                           g_strv_contains(STRV("url", "image_url", "file_data"), key));
    const char *type = json_get_string(object, "media_type");
    if (is_inline) {
        media->pictures++;
        media->bytes += is_content ? (gint64)json_string_length(value) : 0;
        /* A document's pages are counted as pictures, and it can have hundreds. */
        media->has_unseen |=
            type ? !g_str_has_prefix(type, "image/") : !g_str_has_prefix(text, "data:image/");
    }
    media->has_unseen |= text && g_str_equal(key, "file_id");
}

/* Anywhere else, as in a tool's input or schema, the model reads a picture's bytes as text. */
static bool leads_to_content(ModelApi api, const char *key)
{
    return g_strv_contains(STRV("messages", "content", "source", "output", "image_url", "file"),
                           key) ||
           (api != API_MESSAGES && g_str_equal(key, "input"));
}

static void find_media(Media *media, const json_t *value, bool is_content)
{
    const char *key;
    const json_t *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        find_media(media, json_array_get(value, i), is_content);
    json_object_foreach ((json_t *)value, key, member) {
        note_media(media, key, member, value, is_content);
        find_media(media, member, is_content && leads_to_content(media->api, key));
    }
}

static bool is_given(const json_t *call, const char *name)
{
    return json_object_get(call, name) && !json_is_null(json_object_get(call, name));
}

static void read_input(Estimate *estimate, ModelApi api, const json_t *call, size_t size)
{
    Media media = {api};
    find_media(&media, call, true);
    gint64 text = MAX((gint64)size - media.bytes, 0);
    bool has_unseen = media.has_unseen || is_given(call, "previous_response_id") ||
                      is_given(call, "conversation") ||
                      model_reach_of(api == API_MESSAGES ? VENDOR_ANTHROPIC : VENDOR_OPENAI, call) >
                          MODEL_REACH_NONE;
    estimate->input_likely = text / BYTES_PER_TOKEN + media.pictures * PICTURE_TOKENS_LIKELY;
    estimate->input_most = text + media.pictures * PICTURE_TOKENS_MOST + FRAME_TOKENS +
                           (is_given(call, "tools") ? TOOL_FRAME_TOKENS : 0) +
                           (has_unseen ? UNSEEN_TOKENS : 0);
    estimate->input_wary = MIN(estimate->input_most, estimate->input_likely + MARGIN_TOKENS);
}

/* Rounded up. It is -1 for what is no number, which some servers take for no limit. */
static gint64 number_in(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? (gint64)CLAMP(json_number_value(value) + 0.999, -1, NUMBER_MOST)
                                 : -1;
}

/* OpenAI's own models refuse the older name of Chat's cap, and other servers ignore the newer. */
static void read_cap(Estimate *estimate, ModelApi api, const json_t *call)
{
    static const char *const fields[][2] = {
        [API_MESSAGES] = {"max_tokens"},
        [API_CHAT] = {"max_tokens", "max_completion_tokens"},
        [API_RESPONSES] = {"max_output_tokens"},
        [API_COMPACT] = {NULL},
    };
    for (size_t i = 0, given = 0; i < 2 && fields[api][i]; i++) {
        if (!is_given(call, fields[api][i]))
            continue;
        gint64 cap = number_in(call, fields[api][i]);
        bool is_cap = cap > 0 || (cap == 0 && api == API_MESSAGES);
        estimate->has_cap = is_cap && (!given || estimate->has_cap);
        estimate->output = MAX(estimate->output, cap);
        estimate->cap_fields[given++] = fields[api][i];
    }
    if (!estimate->cap_fields[0])
        estimate->cap_fields[0] = fields[api][api == API_CHAT && model_is_openais(estimate->model)];
    if (!estimate->has_cap)
        estimate->output = model_output_most(estimate->model);
}

Estimate estimate_call(const json_t *prices, ModelApi api, const json_t *call, size_t size)
{
    Estimate estimate = {0};
    const char *model = json_get_string(call, "model");
    g_strlcpy(estimate.model, model ? model : "", sizeof estimate.model);
    estimate.price = price_of(prices, model ? model : "");
    read_input(&estimate, api, call, size);
    read_cap(&estimate, api, call);
    gint64 answers = number_in(call, "n"),
           thinking = number_in(json_object_get(call, "thinking"), "budget_tokens");
    estimate.answers = api == API_CHAT ? CLAMP(answers, 1, ANSWERS_MOST) : 1;
    estimate.thinking = MAX(thinking, 0);
    estimate.output_least =
        MIN(estimate.output, OUTPUT_LEAST + (estimate.thinking ? THINKING_LEAST : 0));
    return estimate;
}

Tokens estimate_tokens(const Estimate *estimate, gint64 input, gint64 cap)
{
    const Price *price = &estimate->price;
    Tokens tokens = {.output = cap * estimate->answers};
    if (price->cache_read > MAX(price->input, price->cache_write))
        tokens.cache_read = input;
    else if (price->cache_write > price->input)
        tokens.cache_write = input;
    else
        tokens.input = input;
    return tokens;
}

static void set_number(GByteArray *body, const char *outer, const char *name, gint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    splice_member(body, outer, name, text);
}

void estimate_lower_cap(const Estimate *estimate, gint64 cap, GByteArray *body)
{
    for (size_t i = 0; i < 2 && estimate->cap_fields[i]; i++)
        set_number(body, NULL, estimate->cap_fields[i], cap);
    /* A quarter is left for the answer itself. */
    gint64 thinking = MAX(cap / 4 * 3, THINKING_LEAST);
    if (estimate->thinking > thinking)
        set_number(body, "thinking", "budget_tokens", thinking);
}
