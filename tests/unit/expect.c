/* Completion's reading of the table of commands. */
#include "cli/expect.h"

#include "unit.h"

/* What is expected after a line, whose last word is being typed. */
static char *describe(const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    g_auto(Expectation) next = expect_next(command_find(words[0]), (const char *const *)words);
    if (next.program_index)
        return g_strdup_printf("a command at %u", next.program_index);
    if (next.option)
        return g_strdup_printf("--%s=%s", next.option->name, next.typed);
    for (guint i = 0; i < next.options->len; i++)
        g_ptr_array_add(next.terms,
                        g_strconcat("--", ((Option *)next.options->pdata[i])->name, NULL));
    g_ptr_array_add(next.terms, NULL);
    return g_strjoinv(" ", (char **)next.terms->pdata);
}

TEST(usages_say_what_comes_next)
{
    static const char *const cases[][2] = {
        {"status ", "WS"},
        {"status a ", "--json --help"},
        {"drop ", "WS PATH"},
        {"drop a b c ", "PATH"},
        {"keep -- -", "WS PATH"},
        {"keep a b ", "PATH"},
        {"allow ", "WS HOST[:PORT]"},
        {"preview --port 80 ", "WS"},
        {"credits ", "set extend usage ledger"},
        {"credits set ", "N unlimited"},
        {"credits --team a extend ", "WS"},
        {"credits ledger -", "--after --team --json --help"},
        {"key set ", "anthropic openai git"},
        {"key set git ", "URL"},
        {"key rm -", "--shared --team --json --help"},
        {"key ls -", "--team --json --help"},
        {"user role a ", "ROLE"},
        {"image import a ", "FILE"},
        {"completion ", "bash zsh fish next"},
        {"agent -w ", "--workspace="},
        {"agent --model -w ", "MESSAGE"},
        {"agent --harness=co", "--harness=co"},
        {"agent --harness=codex ", "MESSAGE"},
        {"agent --ask=", ""},
        {"run ", "a command at 1"},
        {"run --env A=1 make -", "a command at 3"},
        {"exec a", "WS"},
        {"exec -- ", "a command at 2"},
        {"exec a --keep git --", "a command at 3"},
        {"preview a -- npm ", "a command at 3"},
        {"attach -- -", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autofree char *found = describe(cases[i][0]);
        if (!g_str_equal(found, cases[i][1]))
            g_error("after \"%s\": \"%s\", and not \"%s\"", cases[i][0], found, cases[i][1]);
    }
}

/* So a new row's usage cannot be in a notation that is misread. */
static void assert_whole(const Command *command, const Expectation *next)
{
    for (guint i = 0; i < next->terms->len; i++) {
        const char *term = next->terms->pdata[i];
        if (!g_regex_match_simple("^([a-z][a-z0-9-]*|[A-Z.]+(\\[[:=][A-Z]+])?)$", term, 0, 0))
            g_error("\"%s\" is misread from \"%s\"", term, command->usage);
        assert_contains(command->usage, term);
    }
}

TEST(any_line_expects_only_whole_terms)
{
    static const char *const noise[] = {"",       "-",    "--", "-w",  "--json",
                                        "--team", "--x=", "=",  "\xff"};
    g_autoptr(GRand) dice = unit_dice();
    for (const Command *command = commands; command->name; command++) {
        for (int round = 0; round < 6; round++) {
            const char *words[8] = {command->name};
            g_autoptr(GPtrArray) chosen = string_list_new();
            for (size_t at = 1; at < 5; at++) {
                words[at] = "";
                g_auto(Expectation) next = expect_next(command, words);
                assert_whole(command, &next);
                guint pick = g_rand_int(dice) >> 1;
                g_ptr_array_add(chosen, g_strdup(next.terms->len && g_rand_int_range(dice, 0, 4)
                                                     ? next.terms->pdata[pick % next.terms->len]
                                                     : noise[pick % COUNT(noise)]));
                words[at] = chosen->pdata[at - 1];
            }
        }
    }
}
