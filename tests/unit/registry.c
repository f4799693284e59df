/* What the gateway will fetch with a user's token, and what a model may be asked to fetch. */
#include "gateway/registry.h"

#include "base/replacer.h"
#include "gateway/reach.h"
#include "unit.h"

#define NOT_JSON (-1)

static void check_targets(const Registry *registry, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *url = registry_locate(registry, cases[i][0]);
        g_assert_cmpstr(url, ==, cases[i][1]);
    }
}

TEST(an_npm_token_fetches_only_packages)
{
    static const char *const cases[][2] = {
        {"/left-pad", "https://main.ex/api/npm/left-pad"},
        {"/left-pad/-/left-pad-1.0.0.tgz", "https://main.ex/api/npm/left-pad/-/left-pad-1.0.0.tgz"},
        {"/api/npm/a/-/a-1.tgz", "https://main.ex/api/npm/a/-/a-1.tgz"},
        {"/api/projects/7/a/-/a-1.tgz", "https://main.ex/api/projects/7/a/-/a-1.tgz"},
        {"/a/1.2.3", "https://main.ex/api/npm/a/1.2.3"},
        {"/api/user"},
        {"/auth/co"},
        {"/auth/1"},
        {"/api/projects/7/repository/archive.tar.gz"},
        {"/-/./npm/v1/tokens"},
        {"/-/NPM/v1/tokens"},
        {"/@co%2fa", "http://scoped.ex:8080/@co%2fa"},
        {"/download/@co/a/1.0.0/abc", "http://scoped.ex:8080/download/@co/a/1.0.0/abc"},
        {"/@cooler%2fa", "https://main.ex/api/npm/@cooler%2fa"},
        {"/-/whoami"},
        {"/-/npm/v1/tokens"},
        {"/api/npm/-/user/x"},
        {"/../user"},
        {"/%2e%2e/user"},
        {"/a?x=.tgz"},
        {"//evil.ex/a"},
        {"@evil.ex/a"},
        {"/a\\b"},
        {"/a;b"},
        {"/-%2fwhoami"},
        {"/a\n"},
    };
    Registry *registry = registry_new(1, true);
    registry_add(registry, &(RegistrySource){"https://Main.ex:443/api/npm", NULL, "Bearer a"});
    registry_add(registry, &(RegistrySource){"http://scoped.ex:8080", "@co", "Bearer b"});
    check_targets(registry, cases, COUNT(cases));
    registry_unref(registry);
}

TEST(a_python_token_fetches_only_its_index_and_archives)
{
    static const char *const cases[][2] = {
        {"/py/simple/a/", "https://main.ex/py/simple/a/"},
        {"/files/a-1+x-py3-none-any.whl.metadata",
         "https://main.ex/files/a-1+x-py3-none-any.whl.metadata"},
        {"/py/account"},
        {"/py/simple/a/b"},
        {"/api/projects/7/repository/archive.zip"},
        {"/me/app/-/archive/1/app-1.tar.gz"},
        {"/py/simple/../account"},
    };
    Registry *registry = registry_new(1, false);
    registry_add(registry, &(RegistrySource){"https://main.ex/py/simple/", NULL, "Basic a"});
    check_targets(registry, cases, COUNT(cases));
    registry_unref(registry);
}

TEST(a_request_that_has_the_provider_fetch_is_found)
{
    static const struct {
        const char *body;
        ModelReach reach;
    } cases[] = {
        {"{\"tools\":[{\"name\":\"WebFetch\"},{\"type\":\"bash_20250124\"}]}", MODEL_REACH_NONE},
        {"{\"messages\":[{\"content\":[{\"input\":{\"source\":{\"type\":\"url\"}}}]}]}",
         MODEL_REACH_NONE},
        {"{\"tools\":[{\"type\":\"web_search_20250305\"}]}", MODEL_REACH_SEARCH},
        {"{\"tools\":[{\"type\":\"web\\u005ffetch_20250910\"}]}", MODEL_REACH_ANY},
        {"{\"tools\":[{\"type\":\"something_new\"}]}", MODEL_REACH_ANY},
        {"{\"mcp_servers\":[{}]}", MODEL_REACH_ANY},
        {"{\"messages\":[{\"content\":[{\"content\":[{\"source\":{\"type\":\"url\"}}]}]}]}",
         MODEL_REACH_ANY},
        {"{\"tools\":[{\"type\":\"web_fetch_1\"}],\"tools\":[]}", NOT_JSON},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        GByteArray body = {(guint8 *)cases[i].body, (guint)strlen(cases[i].body)};
        g_autoptr(json_t) call = model_call_parse(&body);
        if ((call ? (int)model_reach_of(VENDOR_ANTHROPIC, call) : NOT_JSON) != (int)cases[i].reach)
            g_error("%s", cases[i].body);
    }
}

TEST(replacing_does_not_depend_on_where_a_stream_is_cut)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(NULL), seen = g_string_new(NULL);
        for (int count = g_rand_int_range(dice, 0, 40); count > 0; count--)
            g_string_append_c(text, "abc"[g_rand_int_range(dice, 0, 3)]);
        g_autoptr(Replacer) replacer = replacer_new();
        replacer_add(replacer, "aba", "[aba]");
        for (size_t at = 0, size; at < text->len; at += size) {
            size = (size_t)g_rand_int_range(dice, 1, (int)(text->len - at) + 1);
            replacer_feed(replacer, text->str + at, size, false, seen);
        }
        replacer_feed(replacer, "", 0, true, seen);
        g_string_replace(text, "aba", "[aba]", 0);
        g_assert_cmpstr(seen->str, ==, text->str);
    }
}
