/* What stands between a failed command and a person: obstacles, decisions, answers and receipts. */
#include "base/event.h"
#include "engine/decision.h"
#include "engine/obstacles.h"
#include "engine/receipt.h"
#include "engine/repair.h"

#include "unit.h"

#define ROUNDS 300
#define REPAIR_BECAUSE(reason) "{\"decision\": \"repair\", \"reason\": " reason "}"
#define FIT REPAIR_BECAUSE("\"Why.\"")

static char *jumble(GRand *dice, const char *const *pieces)
{
    GString *text = g_string_new(NULL);
    for (gint32 left = g_rand_int_range(dice, 1, 12); left--;)
        g_string_append(text, unit_pick(dice, pieces));
    return g_string_free(text, FALSE);
}

static bool is_decision(const char *answer)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) decision = decision_parse(answer, &error);
    g_assert_true(!decision != !error);
    return decision != NULL;
}

TEST(a_decision_is_one_object_and_nothing_else)
{
    for (const char *const *fit =
             STRV(FIT, " " FIT "\n", "```json\n" FIT "\n```\n", "```" FIT "```");
         *fit; fit++)
        g_assert_true(is_decision(*fit));
    for (const char *const *unfit = STRV(
             "", "repair", "``````", "[" FIT "]", "Sure! " FIT, FIT " Done.", FIT FIT, "```" FIT,
             "```" FIT "``` ```" FIT "```", REPAIR_BECAUSE("\"\""), REPAIR_BECAUSE("null"),
             REPAIR_BECAUSE("\"\\u0000\""), REPAIR_BECAUSE("\"\xff\""),
             REPAIR_BECAUSE("\"Why.\", \"more\": 1"),
             "{\"decision\": \"out_of_scope\", \"reason\": \"Why.\", \"decision\": \"repair\"}",
             "{\"decision\": \"Repair\", \"reason\": \"Why.\"}", "{\"decision\": \"repair\"}");
         *unfit; unfit++)
        g_assert_false(is_decision(*unfit));

    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *answer = jumble(dice, STRV(FIT, "```", "json", "\n", "x", "{", "\xff"));
        g_assert_true(!is_decision(answer) || (strstr(answer, FIT) && !strpbrk(answer, "x\xff")));
    }
}

TEST(a_decisions_reason_is_one_short_line)
{
    g_autoptr(GString) answer =
        g_string_new("```{\"decision\": \"repair\", \"reason\": \"a\\r\\nb");
    while (answer->len < 1 << 20)
        g_string_append(answer, "é");
    g_autoptr(json_t) decision = decision_parse(g_string_append(answer, "\"}```")->str, NULL);
    const char *reason = json_get_string(decision, "reason");
    g_assert_true(g_str_has_prefix(reason, "a  bé"));
    g_assert_cmpint(g_utf8_strlen(reason, -1), ==, 600);
}

TEST(only_a_yes_or_an_instruction_starts_a_repair)
{
    static const char *const rows[][2] = {
        {"Yes!", "Do not weaken"},
        {"1)", "Do not weaken"},
        {"2.", "may be corrected"},
        {"correct the test", "may be corrected"},
        {"No need for a test.", "says: No need for a test."},
        {"3."},
        {"Leave it."},
        {"n"},
        {"Nope"},
        {"no thanks"},
        {"No, later"},
        {"stop\n"},
    };
    g_autoptr(json_t) check = json_pack("{s{ss}}", "repair", "decision", DECISION_SUSPECT_TEST);
    for (size_t i = 0; i < COUNT(rows); i++) {
        g_autofree char *guidance = NULL;
        g_assert_true(repair_read_answer(check, rows[i][0], &guidance, NULL));
        if (rows[i][1])
            g_assert_true(guidance && strstr(guidance, rows[i][1]));
        else
            g_assert_null(guidance);
    }
    for (const char *const *unfit = STRV("", " \n", "4", "12", "..."); *unfit; unfit++)
        g_assert_false(repair_read_answer(check, *unfit, &(char *){NULL}, NULL));
}

static void assert_obstacle(const Outcome *outcome, const char *refused, const char *output,
                            const char *cause)
{
    StepSpec step = {"check", "cd app && cargo test", .seconds = 5, .output_max = 1 << 20};
    g_autoptr(json_t) remarks = json_array();
    if (refused)
        json_array_append_new(
            remarks,
            event_new(EVENT_STATUS, "",
                      event_status_message("network.refused", json_pack("{ss ss}", "host", refused,
                                                                        "text", "Refused."))));
    g_autoptr(json_t) found = obstacle_find(&step, outcome, output, remarks);
    if (g_strcmp0(json_get_string(found, "cause"), cause) != 0)
        g_error("\"%s\" should have the obstacle %s", output, cause ? cause : "(none)");
    g_assert_true(!found || *json_get_string(found, "text"));
}

TEST(a_refused_host_is_an_obstacle_only_if_the_failure_names_it)
{
    static const char *const rows[][3] = {
        {"api.example.com", "ok\ngetaddrinfo ENOTFOUND API.example.com.\n", "host"},
        {"api.example.com", "\033[31mapi.example.com\033[0m is not known", "host"},
        {"npm.example.com", "GET https://npm.example.com/@opentelemetry/api failed", "host"},
        {"pip.example.com", "no route to https://pip.example.com/simple/sentry-sdk/", "host"},
        {"api.example.com", "FAILED tests/test_metrics.py - api.example.com refused", "host"},
        {"api.example.com", "1 test failed"},
        {"api.example.com", "myapi.example.com api.example.com.au api-example.com"},
        {"dc.example.com", "Failed to send telemetry: dc.example.com is not known"},
        {"o1.ingest.sentry.io", "ENOTFOUND o1.ingest.sentry.io"},
        {"telemetry.example.com", "Could not resolve host: telemetry.example.com"},
        {"", "1 test failed: a != b"},
        {"(", "1 test failed"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_obstacle(&(Outcome){.status = 1}, rows[i][0], rows[i][1], rows[i][2]);
}

TEST(limits_and_missing_programs_are_obstacles)
{
    assert_obstacle(&(Outcome){STATUS_TIMED_OUT, .timed_out = true}, NULL, "", "timeout");
    assert_obstacle(&(Outcome){STATUS_TIMED_OUT}, NULL, "", NULL);
    for (const char *const *limit = STRV("memory", "disk", "output"); *limit; limit++)
        assert_obstacle(&(Outcome){137, .limit = *limit}, "a.example", "a.example", *limit);
    assert_obstacle(&(Outcome){134}, NULL, "FATAL: JavaScript heap out of memory", "memory");
    assert_obstacle(&(Outcome){127}, NULL, "sh: 1: cargo: not found\n", "program");
    assert_obstacle(&(Outcome){127}, NULL, "sh: line 1: cargo: command not found\n", "program");
    assert_obstacle(&(Outcome){127}, NULL, "sh: 1: jest: not found\n", NULL);
    assert_obstacle(&(Outcome){1}, NULL, "sh: 1: cargo: not found\n", NULL);
}

/* With `text` wherever a project or a sandbox has a say. */
static json_t *record_of(const char *text, int status)
{
    return json_pack("{ss ss ss s{ss s[ss]} s{ss} s{ss} s[s] s[{ss ss si ss si}] s[{ss ss ss}] si}",
                     "result", "passed", "tree", "t", "check_id", "c", "environment", "id", "e",
                     "checks", text, text, "image", "name", text, "obstacle", "text", text,
                     "includes", text, "steps", "role", "check", "command", text, "exit_status",
                     status, "output", text, "output_bytes", 1, "decisive_files", "path", text,
                     "status", "added", "why", "test", "decisive_count", 1);
}

/* As CommonMark reads it: a fence ends at one as long or longer, and a span at one as long. */
static char *outside_code(const char *markdown)
{
    g_autoptr(GRegex) code = g_regex_new("^(`{3,})text\\n(?s:.*?)^ {0,3}\\1`*[ \\t]*$|"
                                         "(?<!`)(`++)[^\\n]*?(?<!`)\\2(?!`)",
                                         G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace_literal(code, markdown, -1, 0, "CODE", 0, NULL);
}

TEST(whatever_a_draft_wrote_stays_text_in_receipts_and_trailers)
{
    g_autoptr(json_t) tame = record_of("x", 1);
    g_autofree char *usual = receipt_markdown(tame, true), *frame = outside_code(usual);
    g_autoptr(GRegex) control = g_regex_new("[^\\n\\t\\P{C}]|[\\p{Zl}\\p{Zp}]", 0, 0, NULL);
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text =
            jumble(dice, STRV("`", "```", "\n", "\r", "\r\n", " ", "\t", "# x", "<b>", "é",
                              "\033[31m", "\033]0;", "\a", "\xc2\x9b", "\u2028", "\xe2\x80\x8f",
                              "Paddock-Check: passed"));
        g_autoptr(json_t) record = record_of(text, 1);
        g_autofree char *receipt = receipt_markdown(record, true), *rest = outside_code(receipt);
        g_autofree char *trailers = receipt_trailers(record);
        g_auto(GStrv) lines = g_strsplit(trailers, "\n", -1);
        g_assert_cmpstr(rest, ==, frame);
        g_assert_cmpuint(g_strv_length(lines), ==, 4);
        g_assert_false(g_regex_match(control, receipt, 0, NULL));
        g_assert_false(g_regex_match(control, trailers, 0, NULL));
    }
}

TEST(only_output_loses_its_colours)
{
    g_autoptr(json_t) record = record_of("a\033[8mb", 1);
    g_autofree char *receipt = receipt_markdown(record, true);
    assert_contains(receipt, "added: `a\ufffd[8mb`");
    assert_contains(receipt, "text\nab\n");
}

TEST(a_receipt_for_others_has_no_output_and_only_a_pass_is_a_pass)
{
    g_autoptr(json_t) record = record_of("x", 1);
    json_object_set_new(json_array_get(json_object_get(record, "steps"), 0), "output",
                        json_string("quince"));
    g_autofree char *own = receipt_markdown(record, true),
                    *public = receipt_markdown(record, false);
    g_assert_true(strstr(own, "quince") && !strstr(public, "quince"));
    json_object_update_new(record,
                           json_pack("{ss ss}", "result", "stale", "result_then", "passed"));
    g_autofree char *stale = receipt_trailers(record), *none = receipt_trailers(json_null());
    g_assert_cmpstr(stale, ==, "Paddock-Check: unchecked (stale)\n");
    g_assert_cmpstr(none, ==, "Paddock-Check: unchecked (no check)\n");
}
