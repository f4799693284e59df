/* Hosts, addresses, URLs and paths. Nothing here is resolved or dialled. */
#include "fuzz.h"

#include "gateway/registry.h"
#include "harness/claude.h"
#include "harness/codex.h"
#include "policy/hosts.h"
#include "policy/names.h"
#include "repo/url.h"

static Verdict decide_alone(const HostRule *rule, const char *name, const Address *resolved)
{
    g_auto(HostRules) rules = host_rules_new();
    g_array_append_val(rules.allowed, *rule);
    return hosts_decide(&rules, name, rule->port ? rule->port : 443, resolved, NULL);
}

static void check_address(const char *text)
{
    Address address, again;
    if (!address_parse(text, &address))
        return;
    g_autofree char *spelled = address_text(&address);
    g_assert_true(address_parse(spelled, &again));
    g_assert_cmpmem(&again, sizeof again, &address, sizeof address);
    Verdict verdict = decide_alone(&(HostRule){"allowed.test"}, "allowed.test", &address);
    g_assert_true((verdict == VERDICT_ALLOWED) == (address_zone(&address) == ZONE_PUBLIC));
}

static void try_host(Reader input)
{
    g_autofree char *text = text_of(input);
    char name[HOST_SIZE], again[HOST_SIZE];
    check_address(text);
    bool is_allowed = decide_alone(&(HostRule){"*.allowed.test"}, text, NULL) == VERDICT_ALLOWED;
    g_assert_true(!is_allowed || matches("(?i)\\A([\\w-]+\\.)+allowed\\.test\\.?\\z", text));
    if (!host_normalize(text, name))
        return;
    g_assert_true(matches("\\A([a-z0-9_.-]+|\\[[0-9a-f:.]+\\])\\z", name));
    g_assert_true(host_normalize(name, again));
    g_assert_cmpstr(again, ==, name);
    g_assert_true(host_is_metadata(text) == host_is_metadata(name));
}

/* A rule reads back from its text, and none that can be typed reaches a metadata service. */
static void try_rule(Reader input)
{
    g_autofree char *text = text_of(input);
    g_autoptr(GError) error = NULL;
    HostRule rule, again;
    mirror_rule_parse(text, ZONE_LOOPBACK, &rule);
    __typeof__(host_rule_parse) *parse = strchr(text, '=') ? service_rule_parse : host_rule_parse;
    if (!explained(parse(text, &rule, &error), &error))
        return;
    g_autofree char *spelled = host_rule_text(&rule);
    g_assert_true(parse(spelled, &again, NULL));
    g_assert_cmpstr(again.name, ==, rule.name);
    g_assert_true(again.port == rule.port && again.service_port == rule.service_port);
    g_assert_false(host_is_metadata(rule.name) || rule.is_for_login);
    g_assert_true(*rule.name == '*' || decide_alone(&rule, rule.name, NULL) == VERDICT_ALLOWED);
}

/* Its text goes to git as an argument, and its user as a line of a credential helper's. */
static void check_url(const Url *url)
{
    g_assert_true(g_strv_contains(STRV("https", "http", "ssh"), url->scheme));
    g_assert_true(*url->text != '-' && *url->host != '-');
    g_assert_null(strpbrk(url->text, "\r\n"));
    g_assert_false(url->user && strpbrk(url->user, "\r\n"));
    g_autoptr(Url) again = url_parse(url->text, NULL, NULL);
    g_assert_nonnull(again);
    g_assert_cmpstr(again->key, ==, url->key);
}

/* A remote on one line, and its submodule on the next. */
static void try_url(Reader input)
{
    g_autofree char *remote = take_line(&input), *module = text_of(input);
    g_autoptr(GError) error = NULL;
    g_autoptr(Url) parent = url_parse(remote, NULL, &error);
    if (!explained(parent, &error))
        return;
    check_url(parent);
    g_autoptr(Url) url = url_of_module(parent, module, &error);
    if (!explained(url, &error))
        return;
    check_url(url);
    if (g_str_has_prefix(module, "./") || g_str_has_prefix(module, "../"))
        g_assert_cmpstr(url->host, ==, parent->host);
}

/* What a sandbox asks of a private registry is sent on with the person's token. */
static void try_package(Reader input)
{
    g_autofree char *target = text_of(input);
    for (int is_npm = 0; is_npm < 2; is_npm++) {
        Registry *registry = registry_new(4873, is_npm);
        registry_add(registry, &(RegistrySource){"https://registry.test/api/packages"});
        registry_add(registry, &(RegistrySource){"https://registry.test/api/own", "@own"});
        g_autofree char *url = registry_locate(registry, target);
        g_autofree char *decoded = g_uri_unescape_string(url, NULL);
        g_assert_true(!url || matches("\\Ahttps://registry\\.test/[^?#\\\\\\s]*\\z", url));
        g_assert_true(!url || (decoded && !strstr(decoded, "..")));
        registry_unref(registry);
    }
}

/* It becomes an argument of the agent's. */
static void check_session(const Harness *harness, const char *path)
{
    g_autofree char *id = harness->session_of_file(path);
    g_assert_true(!id || matches("\\A[[:xdigit:]][[:xdigit:]-]{35}\\z", id));
}

static void try_path(Reader input)
{
    g_autofree char *path = text_of(input);
    if (!name_fits_draft(path))
        return;
    g_assert_false(matches("(?i)(\\A|/)(|\\.|\\.\\.|\\.git[. ]*|git~1)(/|\\z)", path));
    g_assert_true(!name_is_credential(path) || name_leads_to_credential(path));
    check_session(&claude_harness, path);
    check_session(&codex_harness, path);
    name_is_disposable(path);
    g_free(name_runs_on_host(path));
    g_free(name_decides_checks(path));
}

const Target names_target = {
    "names",
    512,
    "policy/address.c policy/hosts.c policy/names.c repo/url.c",
    {
        {"host", try_host},
        {"rule", try_rule},
        {"url", try_url},
        {"package", try_package},
        {"path", try_path},
    },
};
