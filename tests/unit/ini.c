#include "base/ini.h"

#include "unit.h"

static bool note_line(void *notes, const IniLine *line, GError **error)
{
    g_string_append_printf(notes, "%s|%s|%s\n", line->section, line->key ? line->key : "",
                           line->value);
    return true;
}

#define PICK(dice, ...) STRV(__VA_ARGS__)[g_rand_int_range(dice, 0, COUNT(STRV(__VA_ARGS__)) - 1)]

TEST(what_was_written_is_read_however_it_was_laid_out)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_new(PICK(dice, "", "\xef\xbb\xbf"));
        g_autoptr(GString) expected = g_string_new("a b||\n");
        const char *end = PICK(dice, "\n", "\r\n", "\r");
        int lines = 1;
        g_string_append_printf(text, "%s[a b]", PICK(dice, "", " "));
        for (int count = g_rand_int_range(dice, 0, 6); count; count--, lines += 2) {
            const char *key = PICK(dice, "k", "K", "a b", "m[1m]"), *gap = PICK(dice, "", " \t");
            const char *value = PICK(dice, "", "a=b", "x ; y # z", "'q'", "[s]", "\\n", "\xff");
            g_string_append_printf(text, "%s%s%s%s%s%s=%s%s%s", end,
                                   PICK(dice, "", " ", "# k = v", " ; [s]", "#\xe9"), end, gap, key,
                                   gap, gap, value, gap);
            g_string_append_printf(expected, "a b|%s|%s\n", key, value);
        }
        g_autoptr(GString) notes = g_string_new(NULL);
        g_assert_true(ini_read(text->str, text->len, note_line, notes, NULL));
        g_assert_cmpstr(notes->str, ==, expected->str);

        g_autoptr(GError) error = NULL;
        g_autofree char *start = g_strdup_printf("line %d: expected", lines + 1);
        g_string_append_printf(text, "%s%s", end,
                               PICK(dice, "secret", "=secret", "[secret", "[a] secret", "[]"));
        g_assert_false(ini_read(text->str, text->len, note_line, notes, &error));
        assert_contains(error->message, start);
        g_assert_null(strstr(error->message, "secret"));
    }
}

TEST(utf_16_is_refused_with_the_cure)
{
    g_autoptr(GError) error = NULL;
    g_assert_false(ini_read("\xff\xfe[\0a\0]\0", 8, note_line, NULL, &error));
    assert_contains(error->message, "Save it as UTF-8");
}
