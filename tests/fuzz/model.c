/* What passes the model gateway: a sandbox's calls, and the answers that they are charged by. */
#include "fuzz.h"

#include "engine/decision.h"
#include "gateway/estimate.h"
#include "gateway/figures.h"
#include "gateway/meter.h"
#include "gateway/reach.h"
#include "gateway/setback.h"

static void set_member(json_t *object, const char *outer, const char *name, json_t *value)
{
    if (outer && !json_is_object(json_object_get(object, outer)))
        json_object_set_new(object, outer, json_object());
    json_object_set_new(outer ? json_object_get(object, outer) : object, name, value);
}

/* Splicing the bytes must come to the same as editing the parsed call. */
static void check_lowering(const Estimate *estimate, const json_t *call, const GByteArray *given)
{
    g_autoptr(GByteArray) body = g_byte_array_append(g_byte_array_new(), given->data, given->len);
    gint64 cap = estimate->output_least;
    Figures figures = {0};
    estimate_lower_cap(estimate, cap, body);
    figures_request(&figures, body);
    figures_clear(&figures);
    g_autoptr(json_t) spliced = model_call_parse(body), edited = json_deep_copy(call);
    g_assert_nonnull(spliced);

    for (size_t i = 0; i < 2 && estimate->cap_fields[i]; i++)
        set_member(edited, NULL, estimate->cap_fields[i], json_real((double)cap));
    set_member(edited, "stream_options", "include_usage", json_true());
    json_t *budget = json_object_get(json_object_get(spliced, "thinking"), "budget_tokens");
    if (estimate->thinking)
        set_member(edited, "thinking", "budget_tokens", json_incref(budget));
    g_assert_true(json_equal(spliced, edited));
}

static void check_estimate(const Estimate *estimate)
{
    g_assert_true(0 <= estimate->input_likely && estimate->input_likely <= estimate->input_wary &&
                  estimate->input_wary <= estimate->input_most);
    g_assert_true(0 <= estimate->output_least && estimate->output_least <= estimate->output);
    g_assert_cmpint(estimate->answers, >=, 1);
    Tokens most = estimate_tokens(estimate, estimate->input_most, estimate->output);
    g_assert_cmpint(price_cost(&estimate->price, &most), >=, 0);
}

static void try_call(Reader input)
{
    g_autoptr(GByteArray) body = g_byte_array_append(g_byte_array_new(), input.at, input.left);
    g_autoptr(json_t) call = model_call_parse(body);
    if (!json_get_string(call, "model"))
        return;
    figures_are_lacking(call);
    for (ModelApi api = API_MESSAGES; api <= API_COMPACT; api++) {
        Estimate estimate = estimate_call(NULL, api, call, body->len);
        check_estimate(&estimate);
        check_lowering(&estimate, call, body);
    }
}

static void read_usage(Pieces *pieces, const void *variant, GString *outcome)
{
    const Meter *kind = variant;
    Meter meter;
    meter_init(&meter, kind->vendor, kind->is_event_stream);
    while (pieces_next(pieces))
        meter_feed(&meter, pieces->bytes, pieces->size);
    meter_finish(&meter, 100, 1000);
    prices_apply(NULL, meter.model, &meter.usage);

    const Usage *usage = &meter.usage;
    const gint64 counts[] = {usage->tokens.input,      usage->tokens.output,
                             usage->tokens.cache_read, usage->tokens.cache_write,
                             usage->searches,          usage->cost};
    for (size_t i = 0; i < COUNT(counts); i++) {
        g_assert_cmpint(counts[i], >=, 0);
        g_string_append_printf(outcome, "%" G_GINT64_FORMAT " ", counts[i]);
    }
    g_string_append_printf(outcome, "%d %s", usage->is_estimate, meter.model);
}

static ssize_t read_piece(void *data, char *buffer, size_t size)
{
    Pieces *pieces = data;
    if (!pieces_next(pieces))
        return 0;
    g_assert_cmpuint(pieces->size, <=, size);
    memcpy(buffer, pieces->bytes, pieces->size);
    return (ssize_t)pieces->size;
}

static void read_without_figures(Pieces *pieces, const void *variant, GString *outcome)
{
    Figures figures = {g_string_new(NULL)};
    size_t room = pieces->rest.left + 1;
    g_autofree char *buffer = g_malloc(room);
    for (ssize_t got; (got = figures_read(&figures, read_piece, pieces, buffer, room)) > 0;)
        g_string_append_len(outcome, buffer, got);
    figures_clear(&figures);
}

static void try_answer(Reader input)
{
    bool is_event_stream = input.left && *input.at != '{';
    for (Vendor vendor = 0; vendor < VENDORS; vendor++)
        g_string_free(same_however_cut(read_usage, input, &(Meter){vendor, is_event_stream}), TRUE);

    /* Only a line that has figures may be missing. */
    g_autoptr(GString) passed = same_however_cut(read_without_figures, input, NULL);
    Reader rest = reader_of_text(passed);
    while (input.left) {
        Reader before = input;
        g_autofree char *line = take_line(&input);
        before.left -= input.left;
        if (begins(rest, before))
            take_skip(&rest, before.left);
        else
            g_assert_true(g_str_has_prefix(line, "data:") &&
                          (strstr(line, "usage") || strchr(line, '\\')));
    }
    g_assert_cmpuint(rest.left, ==, 0);
}

/* The status, one header and the body, each on a line. */
static void try_refusal(Reader input)
{
    g_autofree char *status = take_line(&input), *name = text_of(take_until(&input, ':'));
    g_autofree char *value = take_line(&input), *body = text_of(input);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, name, value);
    Setback setback = setback_read((unsigned)g_ascii_strtoull(status, NULL, 10), headers, body);
    assert_utf8(setback.words);
    g_assert_null(strpbrk(setback.words, "\r\n\033"));
    gint64 delay = setback_delay_ms(&setback, 1, 0.5);
    g_assert_true(delay > 0 && (setback.kind != SETBACK_PASSING || delay <= RETRY_AFTER_MAX_MS));
}

/* A model's word on whether a failed check is to be repaired. */
static void try_decision(Reader input)
{
    g_autofree char *answer = text_of(input);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) decision = decision_parse(answer, &error);
    if (!explained(decision, &error))
        return;
    assert_sendable(decision);
    g_assert_null(strpbrk(json_get_string(decision, "reason"), "\r\n"));
}

const Target model_target = {
    "model",
    4096,
    "gateway/estimate.c gateway/splice.c gateway/reach.c gateway/meter.c gateway/figures.c "
    "gateway/setback.c",
    {
        {"call", try_call, true},
        {"answer", try_answer, true},
        {"refusal", try_refusal, true},
        {"decision", try_decision, true},
    },
};
