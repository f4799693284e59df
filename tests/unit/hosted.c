#include "http/envelope.h"
#include "provider/daytona/states.h"
#include "provider/e2b/events.h"
#include "unit.h"

static void add_message(GString *stream, guint8 flags, json_t *taken)
{
    g_autoptr(json_t) message = taken;
    g_autoptr(GBytes) bytes = envelope_wrap(flags, message);
    g_string_append_len(stream, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
}

/* Up to and with the event that ends the process. */
static GString *random_stream(GRand *dice, GString *printed)
{
    GString *stream = g_string_new(NULL);
    add_message(stream, 0, json_pack("{s{s{si}}}", "event", "start", "pid", 7));
    for (int left = g_rand_int_range(dice, 0, 6); left; left--) {
        g_autoptr(GByteArray) chunk = unit_random_bytes(dice, g_rand_int(dice) % 300);
        g_autofree char *text = g_base64_encode(chunk->data, chunk->len);
        const char *name = g_rand_boolean(dice) ? "stdout" : "stderr";
        add_message(stream, 0, json_pack("{s{s{ss}}}", "event", "data", name, text));
        add_message(stream, 0, json_pack("{s{s{}}}", "event", "keepalive"));
        g_string_append_len(printed, (char *)chunk->data, chunk->len);
    }
    add_message(stream, 0, json_pack("{s{s{sb}}}", "event", "end", "exited", true));
    return stream;
}

TEST(a_stream_gives_all_its_output_or_counts_as_cut)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) printed = g_string_new(NULL), stream = random_stream(dice, printed);
        g_autoptr(GString) output = events_output(stream->str, stream->len, NULL);
        g_assert_true(g_string_equal(output, printed));

        g_autoptr(GError) error = NULL;
        gsize size = g_rand_int(dice) % stream->len;
        g_autofree char *start = g_memdup2(stream->str, size);
        g_assert_null(events_output(start, size, &error));
        g_assert_true(error_is(error, ERROR_UNAVAILABLE));
    }
}

TEST(a_damaged_stream_gives_output_or_an_error)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) printed = g_string_new(NULL), stream = random_stream(dice, printed);
        g_autofree char *bytes = g_memdup2(stream->str, stream->len);
        for (int left = g_rand_int_range(dice, 1, 4); left; left--)
            bytes[g_rand_int(dice) % stream->len] = (char)g_rand_int(dice);
        g_autoptr(GError) error = NULL;
        g_autoptr(GString) output = events_output(bytes, stream->len, &error);
        g_assert_true(!output != !error);
    }
}

TEST(a_page_of_text_is_no_cut_stream)
{
    g_autoptr(GError) error = NULL;
    const char *page = "<html>Please log in</html>";
    g_assert_null(events_output(page, strlen(page), &error));
    g_assert_true(error_is(error, ERROR_FAILED));
}

TEST(a_variable_is_the_same_however_it_was_saved)
{
    const char *const *spaces = STRV("", " ", "\t", "\r", " \r\n");
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        g_autofree char *value = g_strnfill(g_rand_int(dice) % 4, 'k');
        const char *quote = PICK(dice, "", "'", "\"");
        const char *before = unit_pick(dice, spaces);
        const char *after = unit_pick(dice, spaces);
        g_autofree char *entry = g_strconcat("KEY=", before, quote, value, quote, after, NULL);
        g_autofree char *read = hosted_variable(&(ProviderAccess){STRV(entry)}, "KEY");
        g_assert_cmpstr(read, ==, *value ? value : NULL);
    }
}

TEST(a_url_that_is_taken_has_a_host_and_nothing_secret)
{
    static const char *const pieces[] = {"a", "b.c", ":80", "/",  "/api", "@",
                                         "?", "#",   " ",   "\n", "[::1]"};
    g_autoptr(GRand) dice = unit_dice();
    guint taken = 0;
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new("https://");
        for (int left = g_rand_int_range(dice, 0, 5); left; left--)
            g_string_append(text, pieces[g_rand_int(dice) % COUNT(pieces)]);
        g_autofree char *url = hosted_url(text->str, "it", NULL);
        if (!url)
            continue;
        g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
        g_assert_true(uri && *g_uri_get_host(uri) && g_str_has_prefix(text->str, url));
        g_assert_false(strpbrk(url, "@?# \n") || g_str_has_suffix(url, "/"));
        taken++;
    }
    g_assert_cmpuint(taken, >, 50);
}

TEST(pages_that_go_round_are_a_failure)
{
    Hosted hosted = {.api = &(Service){"It"}};
    g_autoptr(GHashTable) seen = string_set_new();
    g_autofree char *cursor = NULL;
    g_assert_true(hosted_turn_page(&hosted, seen, "a+b=", &cursor, NULL));
    g_assert_cmpstr(cursor, ==, "a%2Bb%3D");
    g_assert_true(hosted_turn_page(&hosted, seen, "", &cursor, NULL));
    g_assert_null(cursor);
    g_assert_false(hosted_turn_page(&hosted, seen, "a+b=", &cursor, NULL));
}

TEST(daytonas_desired_state_counts_too)
{
    static const struct {
        const char *state, *desired;
        Phase phase;
    } cases[] = {
        {"started", "started", PHASE_STARTED}, {"started", "stopped", PHASE_SINKING},
        {"stopped", "started", PHASE_RISING},  {"archived", "archived", PHASE_STOPPED},
        {"error", "started", PHASE_BROKEN},    {"error", "destroyed", PHASE_GONE},
        {"novel", "started", PHASE_RISING},    {"paused", NULL, PHASE_STOPPED},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(json_t) sandbox =
            json_pack("{ssss?}", "state", cases[i].state, "desiredState", cases[i].desired);
        g_assert_cmpint(phase_of(sandbox), ==, cases[i].phase);
    }
}
