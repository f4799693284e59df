/* The decision function. Nothing here opens a socket. */
#include "policy/hosts.h"

#include <arpa/inet.h>

#include "http/route.h"
#include "policy/presets.h"
#include "unit.h"

#define ROUNDS 20000

static HostRules rules_of(const char *const *allowed, const char *const *internal)
{
    HostRules rules = host_rules_new();
    for (HostRule rule; *allowed; allowed++) {
        g_assert_true(strchr(*allowed, '=') ? service_rule_parse(*allowed, &rule, NULL)
                                            : host_rule_parse(*allowed, &rule, NULL));
        g_array_append_val(rules.allowed, rule);
    }
    for (HostRule rule; *internal; internal++) {
        g_assert_true(host_rule_parse(*internal, &rule, NULL));
        g_array_append_val(rules.internal, rule);
    }
    return rules;
}

static Verdict verdict_at(const HostRules *rules, const char *name, const char *address)
{
    Address resolved;
    if (!address_parse(address, &resolved))
        g_error("%s is no address", address);
    return hosts_decide(rules, name, 443, &resolved, NULL);
}

TEST(names_and_ports_match_on_their_boundaries)
{
    g_auto(HostRules) rules =
        rules_of(STRV("example.com", "*.cdn.net", "db.org:5432", "*.com:8443"), STRV(NULL));
    static const struct {
        const char *name;
        guint16 port;
        Verdict verdict;
    } cases[] = {
        {"example.com", 443, VERDICT_ALLOWED},
        {"EXAMPLE.com.", 80, VERDICT_ALLOWED},
        {"example.com", 22, VERDICT_PORT_NOT_LISTED},
        {"example.com.evil.org", 443, VERDICT_NOT_LISTED},
        {"www.db.org", 5432, VERDICT_NOT_LISTED},
        {"a.b.cdn.net", 443, VERDICT_ALLOWED},
        {"cdn.net", 443, VERDICT_NOT_LISTED},
        {"evilcdn.net", 443, VERDICT_NOT_LISTED},
        {"db.org", ANY_PORT, VERDICT_ALLOWED},
        {"db.org", 443, VERDICT_PORT_NOT_LISTED},
        {"evil.org?.cdn.net", 443, VERDICT_NOT_A_NAME},
        {"evil.org/.cdn.net", 443, VERDICT_NOT_A_NAME},
        {".cdn.net", 443, VERDICT_NOT_A_NAME},
        {"*.cdn.net", 443, VERDICT_NOT_A_NAME},
        {"example.com..", 443, VERDICT_NOT_A_NAME},
        {"", 443, VERDICT_NOT_A_NAME},
        {"93.184.216.34", 443, VERDICT_BARE_ADDRESS},
        {"0x5db8d822", 443, VERDICT_BARE_ADDRESS},
        {"api.anthropic.com", 8443, VERDICT_MODEL_HOST},
        {"API.OpenAI.com.", 8443, VERDICT_MODEL_HOST},
        {"metadata.google.internal", 80, VERDICT_METADATA},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (hosts_decide(&rules, cases[i].name, cases[i].port, NULL, NULL) != cases[i].verdict)
            g_error("%s:%u", cases[i].name, cases[i].port);
}

TEST(an_empty_list_allows_nothing_and_internal_alone_does_not)
{
    g_auto(HostRules) rules = rules_of(STRV(NULL), STRV("*.corp.example"));
    g_auto(GStrv) none = presets_choose("none", NULL);
    presets_add_hosts((const char *const *)none, &rules);
    for (const char *const *name = STRV("pypi.org", "git.corp.example", "localhost"); *name; name++)
        g_assert_cmpint(hosts_decide(&rules, *name, 443, NULL, NULL), ==, VERDICT_NOT_LISTED);
}

TEST(every_preset_host_is_a_normal_public_name)
{
    g_auto(HostRules) rules = host_rules_new();
    g_auto(GStrv) all = presets_choose("all", NULL);
    g_assert_cmpuint(g_strv_length(all), ==, 14);
    presets_add_hosts((const char *const *)all, &rules);
    g_assert_cmpuint(rules.allowed->len, >, 20);
    for (guint i = 0; i < rules.allowed->len; i++) {
        const char *name = g_array_index(rules.allowed, HostRule, i).name;
        g_assert_cmpint(verdict_at(&rules, name, "93.184.216.34"), ==, VERDICT_ALLOWED);
        g_assert_cmpint(verdict_at(&rules, name, "10.0.0.1"), ==, VERDICT_PRIVATE);
    }
}

TEST(rules_are_read_as_people_type_them)
{
    static const char *const fit[][2] = {
        {"Example.COM.", "example.com"},
        {" example.com:8080 ", "example.com:8080"},
        {"https://user:pw@example.com:8443/a?b", "example.com:8443"},
        {"*.Example.com", "*.example.com"},
        {"b\303\274cher.example", "xn--bcher-kva.example"},
    };
    HostRule rule;
    for (size_t i = 0; i < COUNT(fit); i++) {
        g_assert_true(host_rule_parse(fit[i][0], &rule, NULL));
        g_autofree char *text = host_rule_text(&rule);
        g_assert_cmpstr(text, ==, fit[i][1]);
    }
    for (const char *const *text = STRV("", "*", "*.", "a.*.com", "a b", "a:0", "a:65536",
                                        "a:", "a:1:2", "-a.com", "10.0.0.1", "[::1]:80", "*.1",
                                        "localhost:3000", "api.anthropic.com", "169.254.169.254");
         *text; text++)
        if (host_rule_parse(*text, &rule, NULL))
            g_error("\"%s\" was taken", *text);
}

TEST(only_a_service_names_a_port_of_the_host)
{
    g_auto(HostRules) rules = rules_of(STRV("db:5432=15432", "db:80"), STRV(NULL));
    guint16 port;
    g_assert_cmpint(hosts_decide(&rules, "db", 5432, NULL, &port), ==, VERDICT_ALLOWED);
    g_assert_cmpuint(port, ==, 15432);
    g_assert_cmpint(hosts_decide(&rules, "db", 80, NULL, &port), ==, VERDICT_ALLOWED);
    g_assert_cmpuint(port, ==, 0);
    g_assert_cmpint(hosts_decide(&rules, "db", 15432, NULL, &port), ==, VERDICT_PORT_NOT_LISTED);
}

/* The ways to write one IPv4 address that lead to it. */
static char *spell(GRand *dice, guint32 n)
{
    guint a = n >> 24, b = n >> 16 & 255, c = n >> 8 & 255, d = n & 255;
    switch (g_rand_int_range(dice, 0, 10)) {
    case 0:
        return g_strdup_printf("%u", n);
    case 1:
        return g_strdup_printf("0x%X", n);
    case 2:
        return g_strdup_printf("0%o.0%o.0%o.0%o", a, b, c, d);
    case 3:
        return g_strdup_printf("%u.%u", a, n & 0xffffff);
    case 4:
        return g_strdup_printf("0x%x.%u.%u", a, b, n & 0xffff);
    case 5:
        return g_strdup_printf("::ffff:%u.%u.%u.%u", a, b, c, d);
    case 6:
        return g_strdup_printf("[0:0:0:0:0:FFFF:%x:%x]", n >> 16, n & 0xffff);
    case 7:
        return g_strdup_printf("64:ff9b::%x:%x", n >> 16, n & 0xffff);
    case 8:
        return g_strdup_printf("2002:%x:%x::1", n >> 16, n & 0xffff);
    default:
        return g_strdup_printf("%u.%u.%u.%u", a, b, c, d);
    }
}

typedef struct {
    const char *first;
    int bits;
    Verdict plain, internal;
} Block;

static void check_block(GRand *dice, const HostRules *rules, const Block *block)
{
    guint32 inside = block->bits == 32 ? 0 : g_rand_int(dice) >> block->bits;
    guint32 edges[] = {0, block->bits == 32 ? 0 : ~0U >> block->bits, inside, inside};
    g_autofree char *text =
        spell(dice, ntohl(inet_addr(block->first)) | edges[g_rand_int_range(dice, 0, 4)]);
    if (verdict_at(rules, "plain.example", text) != block->plain ||
        verdict_at(rules, "git.corp.example", text) != block->internal ||
        verdict_at(rules, "mirror.example", text) != block->internal ||
        hosts_decide(rules, text, 443, NULL, NULL) == VERDICT_ALLOWED)
        g_error("%s, in %s/%d", text, block->first, block->bits);
}

TEST(an_address_is_judged_the_same_in_any_spelling)
{
#define PUBLIC VERDICT_ALLOWED, VERDICT_ALLOWED
#define PRIVATE VERDICT_PRIVATE, VERDICT_ALLOWED
#define NEVER VERDICT_METADATA, VERDICT_METADATA
    static const Block blocks[] = {
        {"0.0.0.0", 8, PRIVATE},      {"10.0.0.0", 8, PRIVATE},
        {"127.0.0.0", 8, PRIVATE},    {"172.16.0.0", 12, PRIVATE},
        {"192.168.0.0", 16, PRIVATE}, {"100.64.0.0", 11, PRIVATE},
        {"100.112.0.0", 12, PRIVATE}, {"198.18.0.0", 15, PRIVATE},
        {"224.0.0.0", 4, PRIVATE},    {"240.0.0.0", 4, PRIVATE},
        {"169.254.0.0", 16, NEVER},   {"169.254.169.254", 32, NEVER},
        {"168.63.129.16", 32, NEVER}, {"100.100.100.200", 32, NEVER},
        {"192.0.0.192", 32, NEVER},   {"9.0.0.0", 8, PUBLIC},
        {"11.0.0.0", 8, PUBLIC},      {"172.0.0.0", 12, PUBLIC},
        {"172.32.0.0", 12, PUBLIC},   {"100.128.0.0", 9, PUBLIC},
        {"169.255.0.0", 16, PUBLIC},  {"192.169.0.0", 16, PUBLIC},
        {"128.0.0.0", 8, PUBLIC},     {"223.0.0.0", 8, PUBLIC},
    };
    g_auto(HostRules) rules =
        rules_of(STRV("plain.example", "*.corp.example"), STRV("*.corp.example"));
    HostRule mirror;
    g_assert_true(mirror_rule_parse("https://user:pw@mirror.example/npm/", ZONE_LOOPBACK, &mirror));
    g_array_append_val(rules.allowed, mirror);
    g_autoptr(GRand) dice = unit_dice();
    for (int i = 0; i < ROUNDS; i++)
        check_block(dice, &rules, &blocks[g_rand_int_range(dice, 0, COUNT(blocks))]);

    for (const char *const *text = STRV("::1", "::", "fc00::1", "fd12:3456::1", "fec0::1",
                                        "ff02::1", "::10.0.0.1", "2001::1");
         *text; text++)
        g_assert_cmpint(verdict_at(&rules, "plain.example", *text), ==, VERDICT_PRIVATE);
    for (const char *const *text = STRV("fe80::1%eth0", "[fd00:ec2::254]", "fd20:ce::254",
                                        "::169.254.169.254", "::ffff:0:a9fe:a9fe");
         *text; text++)
        g_assert_cmpint(verdict_at(&rules, "git.corp.example", *text), ==, VERDICT_METADATA);
    g_assert_cmpint(verdict_at(&rules, "plain.example", "2606:4700::1111"), ==, VERDICT_ALLOWED);
}

TEST(an_images_mirror_may_be_private_but_not_this_machine)
{
    g_auto(HostRules) rules = host_rules_new();
    HostRule rule;
    g_assert_false(mirror_rule_parse("http://localhost:4873", ZONE_PRIVATE, &rule));
    for (const char *const *url =
             STRV("https://mirror.example", "https://10.1.2.3", "https://169.254.169.254");
         *url; url++) {
        g_assert_true(mirror_rule_parse(*url, ZONE_PRIVATE, &rule));
        g_array_append_val(rules.allowed, rule);
    }
    g_assert_cmpint(verdict_at(&rules, "mirror.example", "10.0.0.1"), ==, VERDICT_ALLOWED);
    g_assert_cmpint(verdict_at(&rules, "10.1.2.3", "10.1.2.3"), ==, VERDICT_ALLOWED);
    g_assert_cmpint(verdict_at(&rules, "mirror.example", "127.0.0.1"), ==, VERDICT_PRIVATE);
    g_assert_cmpint(hosts_decide(&rules, "169.254.169.254", 443, NULL, NULL), ==, VERDICT_METADATA);
}

TEST(whatever_is_allowed_is_exactly_a_name_under_the_rule)
{
    static const char *const pieces[] = {"ok",  ".", ".",        ".example", "ok.example", "A",
                                         "-",   "*", "\n",       " ",        "@",          "/",
                                         "%00", ":", "\303\244", "1"};
    g_auto(HostRules) rules = rules_of(STRV("*.ok.example"), STRV(NULL));
    g_autoptr(GRegex) form = g_regex_new("^([a-z0-9][a-z0-9-]*\\.)+ok\\.example\\.?\\z",
                                         G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GRand) dice = unit_dice();
    int allowed = 0;
    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int count = g_rand_int_range(dice, 0, 6); count > 0; count--)
            g_string_append(name, pieces[g_rand_int_range(dice, 0, COUNT(pieces))]);
        g_string_append(name, g_rand_boolean(dice) ? ".ok.example" : "");
        bool is_allowed = hosts_decide(&rules, name->str, 443, NULL, NULL) == VERDICT_ALLOWED;
        if (is_allowed != (bool)g_regex_match(form, name->str, 0, NULL))
            g_error("\"%s\"", name->str);
        allowed += is_allowed;
    }
    g_assert_cmpint(allowed, >, ROUNDS / 100);
}

TEST(no_proxy_is_read_as_other_tools_read_it)
{
    g_autoptr(Route) route = route_new(
        STRV("HTTPS_PROXY=proxy:3128", "http_proxy=socks5://socks",
             "NO_PROXY=.corp.example, Plain.example,*.star.example,port.example:8443,10.0.0.0/8"));
    g_assert_cmpstr(route_proxy(route, "a.example", 443, false), ==, "http://proxy:3128");
    g_assert_cmpstr(route_proxy(route, "a.example", 80, true), ==, "socks5h://socks");
    for (const char *const *host =
             STRV("corp.example", "a.b.corp.example", "plain.example", "www.plain.example",
                  "a.star.example", "10.2.3.4", "localhost", "127.0.0.1");
         *host; host++)
        g_assert_null(route_proxy(route, *host, 443, false));
    for (const char *const *host = STRV("notplain.example", "port.example", "11.2.3.4"); *host;
         host++)
        g_assert_nonnull(route_proxy(route, *host, 443, false));
    g_assert_null(route_proxy(route, "port.example", 8443, false));
}

TEST(a_login_opens_its_own_vendors_hosts_and_no_more)
{
    g_auto(HostRules) rules = host_rules_new();
    HostRule login, wide;
    g_assert_true(login_rule_parse("api.anthropic.com", &login, NULL) &&
                  host_rule_parse("*.com:22", &wide, NULL));
    g_array_append_val(rules.allowed, login);
    g_array_append_val(rules.allowed, wide);
    Address inside;
    g_assert_true(address_parse("10.0.0.1", &inside));
    g_assert_cmpint(hosts_decide(&rules, "api.anthropic.com", 443, NULL, NULL), ==,
                    VERDICT_ALLOWED);
    g_assert_cmpint(hosts_decide(&rules, "api.anthropic.com", 443, &inside, NULL), ==,
                    VERDICT_PRIVATE);
    g_assert_cmpint(hosts_decide(&rules, "api.anthropic.com", 22, NULL, NULL), ==,
                    VERDICT_MODEL_HOST);
    g_assert_cmpint(hosts_decide(&rules, "api.openai.com", 22, NULL, NULL), ==, VERDICT_MODEL_HOST);
}

TEST(a_teams_rule_reaches_nothing_private)
{
    g_auto(HostRules) rules = rules_of(STRV("git.corp.example"), STRV("*.corp.example"));
    HostRule teams = {"*.corp.example", .reach = ZONE_PRIVATE, .is_public_only = true};
    g_array_append_val(rules.allowed, teams);
    g_assert_cmpint(verdict_at(&rules, "db.corp.example", "198.51.100.1"), ==, VERDICT_ALLOWED);
    g_assert_cmpint(verdict_at(&rules, "db.corp.example", "10.0.0.1"), ==, VERDICT_PRIVATE);
    g_assert_cmpint(verdict_at(&rules, "db.corp.example", "127.0.0.1"), ==, VERDICT_PRIVATE);
    g_assert_cmpint(verdict_at(&rules, "git.corp.example", "10.0.0.1"), ==, VERDICT_ALLOWED);
    g_assert_cmpint(verdict_at(&rules, "git.corp.example", "169.254.169.254"), ==,
                    VERDICT_METADATA);
}
