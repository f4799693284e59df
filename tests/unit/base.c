/* Settings, excerpts, bytes in JSON, children and printing. */
#include "base/child.h"
#include "base/excerpt.h"
#include "base/json.h"
#include "base/settings.h"
#include "cli/terminal.h"
#include "unit.h"

TEST(settings_read_the_same_however_they_were_saved)
{
    const char *const *texts =
        STRV("[agent]\nmodel=opus\n[sandbox]\nrelease=60\n",
             "[agent]\rmodel=opus\r[sandbox]\rrelease=60\r",
             "\xef\xbb\xbf[agent]\r\nmodel = opus\r\n\r\n[sandbox]\r\nrelease = 60",
             "; mine\n  [Agent]  \n\tModel\t=  \"opus\"  # the best\n# more\n[sandbox]\nrelease = "
             "60 ; a minute\nfiles =\n",
             "[sandbox]\nrelease = 5\n[agent]\nmodel = 'opus'\n[sandbox]\nrelease = 60\n");
    for (; *texts; texts++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Settings) settings = settings_parse(*texts, strlen(*texts), &error);
        g_assert_no_error(error);
        g_assert_cmpstr(settings->model, ==, "opus");
        g_assert_cmpuint(settings->release_seconds, ==, 60);
        g_assert_cmpstr(settings->files, ==, "auto");
    }
}

TEST(a_mistake_in_settings_names_its_line_and_never_a_key)
{
    static const char *const cases[][2] = {
        {"api_key = sk-secret\n", "line 1: expected a [section]"},
        {"[anthropic]\n\n# note\napi_key sk-secret\n", "line 4: expected"},
        {"[agent]\r\nmodle = x\r\n", "line 2: [agent] has no setting called \"modle\""},
        {"[sandbox]\nrelease = 1h\n", "line 2: release must be a whole number"},
        {"[sandbox]\nuid_for_root = 0\n", "line 2: uid_for_root must be"},
        {"[server]\nupload = 512K\n", "line 2: upload must be a size of at least 1M,"},
        {"[limits]\nmemory = 1M\n", "line 2: memory must be a size of at least 16M,"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(settings_parse(cases[i][0], strlen(cases[i][0]), &error));
        assert_contains(error->message, cases[i][1]);
        g_assert_null(strstr(error->message, "sk-secret"));
    }
}

TEST(any_settings_text_gives_settings_or_an_error)
{
    static const char *const pieces[] = {"[agent]\n", "[agent]\n", "model", "silence", "=", "=",
                                         "\n",        "\"",        "1",     " ",       "#", "[",
                                         "]",         "\xff",      "\\",    "\r"};
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(dice, 0, 9); count; count--)
            g_string_append(text, pieces[g_rand_int_range(dice, 0, COUNT(pieces))]);
        g_autoptr(GError) error = NULL;
        g_autoptr(Settings) settings = settings_parse(text->str, text->len, &error);
        g_assert_true(settings ? !error && settings->silence_seconds > 0
                               : g_str_has_prefix(error->message, "line "));
    }
}

TEST(an_excerpt_is_the_head_and_the_tail_however_it_was_fed)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 100; round++) {
        size_t size = round < 3 ? 2 * EXCERPT_PART + round - 1
                                : (size_t)g_rand_int_range(dice, 0, 5 * EXCERPT_PART);
        g_autofree char *text = g_malloc0(size + 1);
        for (size_t i = 0; i < size; i++)
            text[i] = (char)g_rand_int_range(dice, 'a', 'z');
        Excerpt excerpt = {0};
        for (size_t at = 0, part; at < size; at += part) {
            part = g_rand_int_range(dice, 1, 2 * EXCERPT_PART);
            excerpt_add(&excerpt, text + at, part = MIN(part, size - at));
        }
        g_autofree char *result = excerpt_text(&excerpt);
        g_autofree char *expected =
            size <= 2 * EXCERPT_PART
                ? g_strdup(text)
                : g_strdup_printf("%.*s\n[%zu bytes left out]\n%s", (int)EXCERPT_PART, text,
                                  size - 2 * EXCERPT_PART, text + size - EXCERPT_PART);
        g_assert_cmpstr(result, ==, expected);
    }
}

TEST(any_bytes_pass_through_json_and_print_harmlessly)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GByteArray) bytes = unit_random_bytes(dice, g_rand_int_range(dice, 0, 8));
        g_autofree char *text = g_strndup((char *)bytes->data, bytes->len);
        g_autoptr(json_t) value = json_bytes(text);
        g_autofree char *line = json_to_line(value);
        g_autoptr(json_t) parsed = json_loads(line, JSON_DECODE_ANY, NULL);
        g_autofree char *back = json_to_bytes(parsed);
        g_assert_cmpstr(back, ==, text);

        g_autoptr(GString) shown = g_string_new(NULL);
        append_printable(shown, (char *)bytes->data, bytes->len, "");
        g_assert_true(g_utf8_validate_len(shown->str, shown->len, NULL));
        for (const char *c = shown->str; *c; c = g_utf8_next_char(c))
            g_assert_false(g_unichar_iscntrl(g_utf8_get_char(c)));
    }
}

TEST(a_child_is_fed_and_read_at_once_and_ended_at_its_deadline)
{
    g_autofree char *text = g_strnfill(1 << 20, 'x');
    g_autoptr(GString) input = g_string_new(text), output = g_string_new(NULL),
                       errors = g_string_new(NULL);
    ChildSpec spec = {STRV("/bin/sh", "-c", "tee /dev/stderr; exit 5"),
                      STRV("PATH=/usr/bin:/bin"),
                      NULL,
                      {-1, -1, -1, -1}};
    ChildRun run = {input, output, errors};
    g_assert_true(child_run(&spec, &run, &wait_forever, NULL));
    g_assert_true(g_string_equal(input, output));
    g_assert_cmpuint(errors->len, <, 100000);
    g_assert_cmpint(run.status, ==, 5);

    g_autoptr(GError) error = NULL;
    Wait brief = wait_for(20, -1);
    spec.argv = STRV("/bin/sleep", "600");
    g_assert_false(child_run(&spec, &(ChildRun){.errors = errors}, &brief, &error));
    g_assert_true(error_is(error, ERROR_TIMED_OUT));
}

TEST(sizes_are_read_as_people_write_them)
{
    guint64 size;
    for (const char *const *text =
             STRV("1536M", "1.5G", "1.5g", "1.5 GB", "1.5GiB", "1.5Gi", "1610612736");
         *text; text++) {
        g_assert_true(size_parse(*text, &size));
        g_assert_cmpuint(size, ==, (guint64)1536 << 20);
    }
    for (const char *const *text =
             STRV("", "G", "-1G", "1.2.3M", "1e9", "2X", "2GG", "1,5G", "99999999999T");
         *text; text++)
        g_assert_false(size_parse(*text, &size));
    g_autofree char *shown = size_text(size);
    g_assert_cmpstr(shown, ==, "1.5G");
}

TEST(names_that_were_chosen_to_collide_do_not)
{
    g_autoptr(GHashTable) plain = g_hash_table_new(NULL, NULL),
                          keyed = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < 1024; i++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (guint bit = 0; bit < 10; bit++)
            g_string_append(name, i >> bit & 1 ? "Az" : "BY");
        g_hash_table_add(plain, GUINT_TO_POINTER(g_str_hash(name->str)));
        g_hash_table_add(keyed, GUINT_TO_POINTER(string_hash(name->str)));
    }
    g_assert_cmpuint(g_hash_table_size(plain), ==, 1);
    g_assert_cmpuint(g_hash_table_size(keyed), >, 1000);
}
