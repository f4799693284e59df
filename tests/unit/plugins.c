/* What goes to other people's shells and programs, and what comes back. */
#include "provider/exec/plugin.h"
#include "provider/remote/printed.h"
#include "provider/ssh/transport.h"
#include "unit.h"

static char *random_text(GRand *dice)
{
    GString *text = g_string_new(NULL);
    for (int count = g_rand_int_range(dice, 0, 60); count; count--) {
        g_string_append(text, PICK(dice, "", "'", "\\", "\\c", "\\0", "!", "\n", "$(", "%", "7"));
        g_string_append_c(text, (char)g_rand_int_range(dice, 1, 256));
    }
    return g_string_free(text, FALSE);
}

TEST(a_script_arrives_whole_and_with_nothing_that_shells_differ_over)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(Scratch) folder = unit_folder();
    for (int round = 0; round < 40; round++) {
        g_autofree char *text = random_text(dice), *quoted = g_shell_quote(text);
        g_autofree char *script = g_strconcat("printf %s ", quoted, NULL);
        g_autofree char *command = ssh_command(script, false);
        unit_assert_sh(folder, command, text);
        g_assert_false(g_regex_match_simple("[^ -~]|!|\\\\[^0]", command, G_REGEX_RAW, 0));
    }
}

TEST(last_words_are_one_short_clean_line)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        g_autofree char *text = random_text(dice), *filler = g_strnfill((gsize)round * 3, 'x');
        g_autofree char *printed = g_strconcat(text, filler, NULL), *words = last_words(printed);
        g_assert_true(g_utf8_validate(words, -1, NULL));
        g_assert_cmpint(g_utf8_strlen(words, -1), <=, 600);
        g_assert_false(g_regex_match_simple("\\p{Cc}", words, 0, 0));
    }
}

TEST(traits_are_read_however_they_were_printed)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(json_t) expected = json_pack("{ssss}", "protocol", "1", "place", "a=b c");
    for (int round = 0; round < 200; round++) {
        const char *end = PICK(dice, "\n", "\r\n", "\n\nhello\n"), *gap = PICK(dice, "", " \t");
        const char *quote = PICK(dice, "", "'", "\"");
        g_autofree char *printed =
            g_strconcat(PICK(dice, "", "\xef\xbb\xbf"), "protocol", gap, "=", gap, "1", end, gap,
                        "place=", quote, "a=b c", quote, gap, PICK(dice, "", "\n"), NULL);
        g_auto(GStrv) lines = printed_lines(printed);
        g_autoptr(json_t) traits = traits_parse(lines, NULL);
        g_assert_true(json_equal(traits, expected));

        g_autofree char *noise = random_text(dice);
        g_auto(GStrv) noisy = printed_lines(noise);
        g_autoptr(json_t) machines = machines_named(noisy);
        g_assert_null(traits_parse(noisy, NULL));
        g_assert_cmpuint(json_object_size(machines), ==, 0);
    }
}
