/* What agents print. Among their lines, one with a member "person" is what the person does:
 * "allow", "deny" or "stop", with any `texts`. The first line has the options `asks`, `resumes` and
 * `model`. */
#include "audience.h"
#include "harness/claude.h"
#include "harness/codex.h"
#include "harness/lines.h"
#include "harness/opencode.h"

static void read_lines(Pieces *pieces, const void *variant, GString *outcome)
{
    Lines lines;
    lines_init(&lines);
    while (pieces_next(pieces)) {
        lines_feed(&lines, pieces->bytes, pieces->size);
        for (json_t *line; (line = lines_next(&lines)); json_decref(line)) {
            g_autofree char *text = must(json_to_line(line));
            /* Or a harness would read less of a string than is there. */
            g_assert_false(matches("(?<!\\\\)(\\\\\\\\)*\\\\u0000", text));
            g_string_append(outcome, text);
        }
        g_assert_null(memchr(lines.pending->str, '\n', lines.pending->len));
    }
    lines_clear(&lines);
}

static void try_lines(Reader input)
{
    g_string_free(same_however_cut(read_lines, input, NULL), TRUE);
}

static void act(const Harness *harness, void *state, const json_t *deed, Audience *audience)
{
    g_auto(GStrv) texts = json_to_bytes_list(json_object_get(deed, "texts"));
    g_autofree char *id = g_strdup(json_string_value(json_array_get(audience->requests, 0)));
    if (json_has_string(deed, "person", "stop")) {
        harness->interrupt(state, &audience->exchange);
    } else if (id) {
        json_array_remove(audience->requests, 0);
        harness->answer(state, &(Answer){id, json_has_string(deed, "person", "allow"), texts},
                        &audience->exchange);
    }
}

static void check_exchange(Exchange *exchange)
{
    g_assert_true(matches("\\A([[:alnum:]][\\w.:-]*)?\\z", exchange->session_id));
    for (Reader sent = reader_of_text(exchange->to_agent); sent.left;) {
        Reader line = take_until(&sent, '\n');
        g_autoptr(json_t) value = json_loadb((const char *)line.at, line.left, 0, NULL);
        g_assert_true(json_is_object(value));
    }
    g_string_truncate(exchange->to_agent, 0);
}

static void begin_turn(const Harness *harness, void *state, Audience *audience)
{
    static const Attachment picture = {"/workspace/a.png", "image/png", "AAAA"};
    g_clear_pointer(&audience->exchange.ending, json_decref);
    json_array_clear(audience->requests);
    harness->prompt(state, &(Prompt){"Hello", &picture, 1}, &audience->exchange);
}

static void *open_as_told(const Harness *harness, const json_t *told)
{
    static Management management = {.system_prompt = "Be brief.", .project = "/workspace"};
    if (!management.policy) {
        g_autoptr(json_t) rules = json_pack("{s[s]}", "denied_tools", "WebFetch");
        management.policy = must(policy_parse(rules, NULL));
    }
    AgentOptions options = {&management,
                            "earlier",
                            "key",
                            "/workspace",
                            json_get_string(told, "model"),
                            .resumes = json_get_flag(told, "resumes"),
                            .asks = json_get_flag(told, "asks")};
    return harness->open(harness, &options);
}

static void converse(const Harness *harness, Reader input)
{
    Lines lines;
    lines_init(&lines);
    lines_feed(&lines, (const char *)input.at, input.left);
    g_autoptr(json_t) options = lines_next(&lines);
    void *state = open_as_told(harness, options);
    g_autoptr(Audience) audience = audience_new();
    begin_turn(harness, state, audience);

    for (json_t *line; (line = lines_next(&lines)); json_decref(line)) {
        if (json_object_get(line, "person"))
            act(harness, state, line, audience);
        else
            harness->receive(state, line, &audience->exchange);
        if (!audience->exchange.ending)
            continue;
        assert_sendable(audience->exchange.ending);
        audience_assert_no_open_item(audience);
        check_exchange(&audience->exchange);
        begin_turn(harness, state, audience);
    }
    check_exchange(&audience->exchange);
    harness->close(state);
    lines_clear(&lines);
}

static void try_claude(Reader input)
{
    converse(&claude_harness, input);
}

static void try_codex(Reader input)
{
    converse(&codex_harness, input);
}

static void try_opencode(Reader input)
{
    converse(&opencode_harness, input);
}

/* One from the settings has no hook, so its requests are judged by the policy here. */
static void try_acp(Reader input)
{
    static const char text[] = "[harness any]\ncommand = any";
    static const Harness *harness;
    if (!harness) {
        g_autoptr(Settings) settings = must(settings_parse(text, strlen(text), NULL));
        harness = harness_find("any", settings, NULL);
    }
    converse(harness, input);
}

const Target agents_target = {
    "agents",
    4096,
    "harness/acp*.c harness/claude.c harness/codex.c harness/*_items.c harness/codex_requests.c "
    "harness/exchange.c harness/items.c harness/lines.c harness/rpc.c",
    {
        {"lines", try_lines},
        {"claude", try_claude, true},
        {"codex", try_codex, true},
        {"opencode", try_opencode, true},
        {"acp", try_acp, true},
    },
};
