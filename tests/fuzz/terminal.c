/* Programs' output, on its way to a person. */
#include "fuzz.h"

#include "base/excerpt.h"
#include "base/replacer.h"
#include "cli/terminal.h"
#include "engine/obstacles.h"
#include "engine/probes.h"
#include "engine/screen.h"
#include "provider/remote/printed.h"

#define RIGHT_TO_LEFT_OVERRIDE 0x202e

static void follow_modes(Pieces *pieces, const void *variant, GString *outcome)
{
    Screen screen = {0};
    while (pieces_next(pieces))
        screen_feed(&screen, pieces->bytes, pieces->size);
    screen_append_entry(&screen, outcome);
}

static void assert_entry_is(const Screen *screen, const GString *expected)
{
    g_autoptr(GString) entry = g_string_new(NULL);
    screen_append_entry(screen, entry);
    g_assert_cmpstr(entry->str, ==, expected->str);
}

/* A terminal that joins is put in the same modes, and one that leaves is as it was at first. */
static void try_modes(Reader input)
{
    g_autoptr(GString) entry = same_however_cut(follow_modes, input, NULL);
    g_autoptr(GString) at_first = g_string_new(NULL), leaving = g_string_new(NULL);
    Screen viewer = {0};
    screen_append_entry(&viewer, at_first);
    screen_feed(&viewer, entry->str, entry->len);
    assert_entry_is(&viewer, entry);
    screen_append_exit(&viewer, leaving);
    screen_feed(&viewer, leaving->str, leaving->len);
    assert_entry_is(&viewer, at_first);
}

static void try_text(Reader input)
{
    g_autoptr(GString) safe = g_string_new(NULL), again = g_string_new(NULL);
    append_printable(safe, (const char *)input.at, input.left, "\n");
    assert_printable(safe->str, "\n");
    g_assert_null(g_utf8_strchr(safe->str, -1, RIGHT_TO_LEFT_OVERRIDE));
    append_printable(again, safe->str, safe->len, "\n");
    g_assert_cmpmem(again->str, again->len, safe->str, safe->len);

    g_autofree char *text = text_of(input), *words = last_words(text);
    assert_printable(words, "");
}

static void hide_token(Pieces *pieces, const void *variant, GString *outcome)
{
    g_autoptr(Replacer) replacer = replacer_new();
    replacer_add(replacer, "secret-secret", "[token]");
    replacer_add(replacer, "https://registry.test/", "http://127.0.0.1/");
    while (pieces_next(pieces))
        replacer_feed(replacer, pieces->bytes, pieces->size, false, outcome);
    replacer_feed(replacer, "", 0, true, outcome);
}

static void try_replacing(Reader input)
{
    g_autoptr(GString) passed = same_however_cut(hide_token, input, NULL);
    g_assert_null(memmem(passed->str, passed->len, "secret-secret", strlen("secret-secret")));
}

/* The input comes after so much that the ring has turned, or is about to. */
static void keep_excerpt(Pieces *pieces, const void *variant, GString *outcome)
{
    size_t size = pieces->rest.left, lead = (size % 3 + 1) * EXCERPT_PART - size / 2 % EXCERPT_PART;
    g_autofree char *filler = g_strnfill(lead, '.');
    Excerpt excerpt = {0};
    excerpt_add(&excerpt, filler, lead);
    while (pieces_next(pieces))
        excerpt_add(&excerpt, pieces->bytes, pieces->size);
    g_autofree char *text = excerpt_text(&excerpt);
    g_string_append(outcome, text);
}

static void try_excerpt(Reader input)
{
    g_autoptr(GString) text = same_however_cut(keep_excerpt, input, NULL);
    assert_utf8(text->str);
    g_autofree char *end = text_of(input);
    g_assert_true(strlen(end) < input.left || input.left > EXCERPT_PART ||
                  !g_utf8_validate(end, -1, NULL) || g_str_has_suffix(text->str, end));
}

static GString *say_again(void *text, const char *script)
{
    return g_string_new(text);
}

/* What a failed check has printed, or an image's package managers. */
static void try_clues(Reader input)
{
    g_autofree char *text = text_of(input), *valid = g_utf8_make_valid(text, -1);
    g_autoptr(json_t) obstacle =
        obstacle_find(&(StepSpec){"check", "make test"}, &(Outcome){.status = 127}, valid, NULL);
    if (json_has_string(obstacle, "cause", "program"))
        g_assert_true(matches("`(make|test)`", json_get_string(obstacle, "text")));

    g_autoptr(json_t) answers = probes_ask(say_again, text);
    const json_t *origins = json_object_get(answers, "npm");
    for (size_t i = 0; i < json_array_size(origins); i++)
        g_assert_true(
            matches("\\Ahttps?://[^/@ \\r\\n]+\\z", json_string_value(json_array_get(origins, i))));
}

const Target terminal_target = {
    "terminal",
    1024,
    "engine/obstacles.c engine/screen.c base/excerpt.c base/replacer.c",
    {
        {"modes", try_modes},
        {"text", try_text},
        {"replacing", try_replacing},
        {"excerpt", try_excerpt},
        {"clues", try_clues},
    },
};
