#include "base/ini.h"

#include "base/ini_edit.h"
#include "unit.h"

static bool note_line(void *notes, const IniLine *line, GError **error)
{
    g_string_append_printf(notes, "%s|%s|%s\n", line->section, line->key ? line->key : "",
                           line->value);
    return true;
}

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

static bool note_value(void *values, const IniLine *line, GError **error)
{
    g_autofree char *name = g_strdup_printf("%s.%s", line->section, line->key ? line->key : "");
    g_autofree char *value = ini_plain_value(line->value);
    const char *before = g_hash_table_lookup(values, name);
    if (line->key)
        g_hash_table_insert(values, g_steal_pointer(&name),
                            g_strconcat(before ? before : "", value, "\n", NULL));
    return true;
}

TEST(an_edit_changes_its_own_key_and_nothing_else)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(GHashTable) expected = string_map_new();
    g_autofree char *text =
        g_strdup("\xef\xbb\xbf# first\r\n[a] ; why\r# second\n[p /X]\r\n; last");
    for (int round = 0; round < 300; round++) {
        const char *section = PICK(dice, "a", "b", "p /X", "p /x"),
                   *key = PICK(dice, "k", "l", "m n");
        const char *values[4] = {0};
        g_autoptr(GString) joined = g_string_new(NULL);
        for (int i = 0, count = g_rand_int_range(dice, 0, 4); i < count; i++) {
            values[i] =
                PICK(dice, "v", " v ", "a # b", "\"q\"", "'q' ; r", "\"a\" # b", "[s]", "é=");
            g_string_append_printf(joined, "%s\n", values[i]);
        }
        g_autofree char *before = text, *name = g_strdup_printf("%s.%s", section, key);
        text = ini_edit(before, strlen(before), section, key, values, NULL);
        g_assert_nonnull(text);
        g_hash_table_remove(expected, name);
        if (*values)
            g_hash_table_insert(expected, g_strdup(name), g_strdup(joined->str));

        g_autoptr(GHashTable) found = string_map_new();
        g_assert_true(ini_read(text, strlen(text), note_value, found, NULL));
        g_assert_cmpuint(g_hash_table_size(found), ==, g_hash_table_size(expected));
        g_autoptr(GPtrArray) names = string_set_sorted(expected);
        for (guint i = 0; i < names->len; i++)
            g_assert_cmpstr(g_hash_table_lookup(found, names->pdata[i]), ==,
                            g_hash_table_lookup(expected, names->pdata[i]));
    }
    for (const char *const *kept = STRV("# first\r\n[a] ; why\r", "# second\n", "; last"); *kept;
         kept++)
        assert_contains(text, *kept);
}

TEST(what_could_not_be_read_back_is_not_written)
{
    const char *const rows[][3] = {{"a", "k", "x\n[b]"}, {"a", "k", "\xff"}, {"a", "k=l", "v"},
                                   {"a", "#k", "v"},     {"a]", "k", "v"},   {"a", "k", "\" #' #"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(ini_edit("", 0, rows[i][0], rows[i][1], STRV(rows[i][2]), &error));
        g_assert_true(error_is(error, ERROR_INVALID));
    }
}
