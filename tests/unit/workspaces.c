#include "engine/requests.h"
#include "engine/screen.h"
#include "engine/states.h"
#include "unit.h"

TEST(states_follow_as_harnessbox_has_them_and_in_three_more_ways)
{
    const char *const *names =
        STRV("starting", "active", "paused", "error", "dying", "ended", "dead");
    g_autoptr(GString) table = g_string_new(NULL);
    for (const char *const *from = names; *from; from++) {
        g_string_append_printf(table, "%s:", *from);
        for (const char *const *to = names; *to; to++)
            if (state_may_follow(*from, *to))
                g_string_append_printf(table, " %s", *to);
        g_string_append(table, "; ");
    }
    g_assert_cmpstr(
        table->str, ==,
        "starting: active paused error dead; active: paused dying dead; paused: active dying dead; "
        "error: starting dying dead; dying: paused ended dead; ended:; dead:; ");
}

static char *entry_after(const char *output, GRand *dice)
{
    Screen screen = {0};
    for (size_t at = 0, size = strlen(output), part; at < size; at += part) {
        part = (size_t)g_rand_int_range(dice, 1, (int)(size - at) + 1);
        screen_feed(&screen, output + at, part);
    }
    GString *entry = g_string_new(NULL);
    screen_append_entry(&screen, entry);
    return g_string_free(entry, FALSE);
}

TEST(a_terminals_modes_are_followed_wherever_its_output_is_cut)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 200; round++) {
        g_autofree char *entry = entry_after("\033[?1049;2004h[?9h\033[?25l\033[?1000h\033[31m\033["
                                             "?1000l\033[>1u\033[?2026h\033[?7h",
                                             dice);
        g_assert_cmpstr(entry, ==, "\033[?1049h\033[?2004h\033[?25l\033[>1u\033[H\033[2J");
    }
}

TEST(after_any_output_leaving_undoes_what_entering_does)
{
    static const char *const pieces[] = {"\033[?", "\033[>", "\033[>4;", "\033", "[", "1", "25",
                                         "999",    ";",      "h",        "l",    "u", "m", "\xff"};
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) output = g_string_new(NULL), visit = g_string_new(NULL);
        for (int count = g_rand_int_range(dice, 0, 400); count > 0; count--)
            g_string_append(output, pieces[g_rand_int_range(dice, 0, COUNT(pieces))]);
        Screen screen = {0};
        screen_feed(&screen, output->str, output->len);
        screen_append_entry(&screen, visit);
        screen_append_exit(&screen, visit);
        g_autofree char *left = entry_after(visit->str, dice);
        g_assert_cmpstr(left, ==, "\033[H\033[2J");
    }
}

static bool add(Requests *requests, EventType type, const char *metadata)
{
    g_autoptr(json_t) parsed = must(json_loads(metadata, 0, NULL));
    return requests_add(requests, type, parsed);
}

static bool answer(Requests *requests, const char *text)
{
    g_autoptr(json_t) outcome = requests_answer(requests, NULL, text, NULL);
    return outcome != NULL;
}

TEST(only_a_plain_yes_allows)
{
    static const struct {
        const char *text;
        bool is_taken, allows;
        const char *reason;
    } cases[] = {{"y", true, true}, {" YES.\n", true, true},
                 {"no", true},      {"No, use make", true, false, "use make"},
                 {"yes but"},       {"yesterday"},
                 {"nothing"},       {""},
                 {"ok\nno"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        Requests requests;
        requests_init(&requests);
        g_assert_true(add(&requests, EVENT_PERMISSION_REQUESTED, "{\"request_id\": \"r\"}"));
        g_assert_cmpint(answer(&requests, cases[i].text), ==, cases[i].is_taken);
        const Answer *given = requests_take(&requests);
        g_assert_cmpint(given && given->allows, ==, cases[i].allows);
        g_assert_cmpstr(given ? given->texts[0] : NULL, ==, cases[i].reason);
        requests_clear(&requests);
    }
}

TEST(questions_are_answered_one_by_one_and_too_many_requests_are_denied)
{
    Requests requests;
    requests_init(&requests);
    add(&requests, EVENT_INPUT_REQUESTED,
        "{\"request_id\": \"r\", \"questions\": [{\"options\": [{\"label\": \"a\"}, {\"label\": "
        "\"b\"}]},"
        "{\"options\": [{\"label\": \"2\"}, {\"label\": \"4\"}]}, {}]}");
    g_assert_true(answer(&requests, "2") && answer(&requests, "2"));
    g_assert_null(requests_take(&requests));
    g_assert_true(answer(&requests, "1"));
    g_assert_cmpstrv(requests_take(&requests)->texts, STRV("b", "2", "1"));
    for (int i = 0; i <= REQUESTS_MAX; i++)
        g_assert_cmpint(add(&requests, EVENT_PERMISSION_REQUESTED, "{\"request_id\": \"r\"}"), ==,
                        i < REQUESTS_MAX);
    g_assert_false(requests_take(&requests)->allows);
    requests_clear(&requests);
}
