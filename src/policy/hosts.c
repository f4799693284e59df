#include "policy/hosts.h"

#include <fnmatch.h>

#include "base/string_sets.h"

extern const char *const data_closed_hosts[];

#define NAME_LENGTH_MAX 253
#define LABEL_LENGTH_MAX 63
#define LABEL_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "-_"

static const guint16 web_ports[] = {80, 443};

static bool is_name(const char *text)
{
    for (const char *label = text;; label += strspn(label, LABEL_CHARACTERS) + 1) {
        size_t length = strspn(label, LABEL_CHARACTERS);
        if (!length || length > LABEL_LENGTH_MAX || *label == '-')
            return false;
        /* URL parsers take a name that ends in a number for an address. */
        if (label[length] != '.')
            return !label[length] && strspn(label, G_CSET_DIGITS) < length &&
                   strlen(text) <= NAME_LENGTH_MAX;
    }
}

bool host_normalize(const char *text, char ret[HOST_SIZE])
{
    g_autofree char *name =
        g_ascii_strdown(text, (gssize)strlen(text) - g_str_has_suffix(text, "."));
    Address address;
    g_autofree char *literal = address_parse(name, &address) ? address_text(&address) : NULL;
    return (literal || is_name(name)) && g_strlcpy(ret, literal ? literal : name, HOST_SIZE);
}

static Verdict closed_verdict(const char *name)
{
    Verdict verdict = VERDICT_ALLOWED;
    for (const char *const *item = data_closed_hosts; *item; item++) {
        if (**item == '[')
            verdict = g_str_equal(*item, "[model]") ? VERDICT_MODEL_HOST : VERDICT_METADATA;
        else if (fnmatch(*item, name, 0) == 0)
            return verdict;
    }
    Address address;
    bool is_metadata = address_parse(name, &address) && address_zone(&address) == ZONE_METADATA;
    return is_metadata ? VERDICT_METADATA : VERDICT_ALLOWED;
}

bool host_is_metadata(const char *text)
{
    char name[HOST_SIZE];
    return host_normalize(text, name) && closed_verdict(name) == VERDICT_METADATA;
}

static bool covers_name(const HostRule *rule, const char *name)
{
    return *rule->name == '*' ? g_str_has_suffix(name, rule->name + 1)
                              : g_str_equal(rule->name, name);
}

static bool covers_port(const HostRule *rule, guint16 port)
{
    return port == ANY_PORT || port == rule->port ||
           (rule->port == ANY_PORT && (port == web_ports[0] || port == web_ports[1]));
}

static bool is_internal(const HostRules *rules, const char *name, guint16 port)
{
    for (guint i = 0; i < rules->internal->len; i++) {
        const HostRule *rule = &g_array_index(rules->internal, HostRule, i);
        if (covers_name(rule, name) && (rule->port == ANY_PORT || rule->port == port))
            return true;
    }
    return false;
}

static bool is_for_login(const HostRules *rules, const char *name, guint16 port)
{
    for (guint i = 0; i < rules->allowed->len; i++) {
        const HostRule *rule = &g_array_index(rules->allowed, HostRule, i);
        if (rule->is_for_login && covers_name(rule, name) && covers_port(rule, port))
            return true;
    }
    return false;
}

Verdict hosts_decide(const HostRules *rules, const char *given, guint16 port,
                     const Address *resolved, guint16 *ret_service_port)
{
    char name[HOST_SIZE];
    if (!host_normalize(given, name))
        return VERDICT_NOT_A_NAME;
    Verdict verdict = closed_verdict(name);
    if (verdict == VERDICT_MODEL_HOST && is_for_login(rules, name, port))
        verdict = VERDICT_ALLOWED;
    Zone zone = resolved ? address_zone(resolved) : ZONE_PUBLIC;
    if (verdict != VERDICT_ALLOWED || zone == ZONE_METADATA)
        return verdict != VERDICT_ALLOWED ? verdict : VERDICT_METADATA;

    verdict = address_parse(name, &(Address){0}) ? VERDICT_BARE_ADDRESS : VERDICT_NOT_LISTED;
    Zone reach = ZONE_PUBLIC, marked = is_internal(rules, name, port) ? ZONE_LOOPBACK : ZONE_PUBLIC;
    guint16 service_port = 0;
    for (guint i = 0; i < rules->allowed->len; i++) {
        const HostRule *rule = &g_array_index(rules->allowed, HostRule, i);
        if (!covers_name(rule, name))
            continue;
        if (covers_port(rule, port)) {
            verdict = VERDICT_ALLOWED;
            Zone its = rule->is_public_only ? ZONE_PUBLIC : MAX(marked, rule->reach);
            reach = MAX(reach, its);
            service_port = service_port ? service_port : rule->service_port;
        } else if (verdict == VERDICT_NOT_LISTED) {
            verdict = VERDICT_PORT_NOT_LISTED;
        }
    }
    if (ret_service_port)
        *ret_service_port = service_port;
    return verdict == VERDICT_ALLOWED && zone > reach ? VERDICT_PRIVATE : verdict;
}

GArray *hosts_open_ports(const HostRules *rules, const char *name)
{
    GArray *ports = g_array_new(FALSE, FALSE, sizeof(guint16));
    for (guint i = 0; i < rules->allowed->len; i++) {
        const HostRule *rule = &g_array_index(rules->allowed, HostRule, i);
        if (covers_name(rule, name))
            g_array_append_vals(ports, rule->port ? &rule->port : web_ports,
                                rule->port ? 1 : G_N_ELEMENTS(web_ports));
    }
    return ports;
}

HostRules host_rules_new(void)
{
    return (HostRules){g_array_new(FALSE, FALSE, sizeof(HostRule)),
                       g_array_new(FALSE, FALSE, sizeof(HostRule))};
}

void host_rules_clear(HostRules *rules)
{
    g_clear_pointer(&rules->allowed, g_array_unref);
    g_clear_pointer(&rules->internal, g_array_unref);
}

static bool parse_port(const char *text, guint16 *ret)
{
    guint64 port;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &port, NULL))
        return false;
    *ret = (guint16)port;
    return true;
}

static bool parse_rule(const char *text, HostRule *ret)
{
    /* g_hostname_to_ascii() reads past the end of anything else. */
    if (!g_utf8_validate(text, -1, NULL))
        return false;
    const char *scheme_end = strstr(text, "://");
    text = scheme_end ? scheme_end + strlen("://") : text;
    g_autofree char *authority =
        g_strstrip(g_strndup(text, strcspn(text, scheme_end ? "/?#" : "")));
    char *host = scheme_end && strchr(authority, '@') ? strrchr(authority, '@') + 1 : authority;
    char *colon = strchr(*host == '[' && strchr(host, ']') ? strchr(host, ']') : host, ':');
    *ret = (HostRule){0};
    if (colon)
        *colon = '\0';
    bool is_wild = g_str_has_prefix(host, "*.");
    g_autofree char *ascii = g_hostname_to_ascii(host + (is_wild ? 2 : 0));
    char name[HOST_SIZE];
    if ((colon && !parse_port(colon + 1, &ret->port)) || !ascii || !host_normalize(ascii, name) ||
        (is_wild && address_parse(name, &(Address){0})))
        return false;
    g_snprintf(ret->name, sizeof ret->name, "%s%s", is_wild ? "*." : "", name);
    return true;
}

static bool check_open(const char *name, GError **error)
{
    Verdict verdict = closed_verdict(name);
    if (verdict == VERDICT_MODEL_HOST)
        return fail(error, ERROR_INVALID,
                    "%s is a model provider's, and sandboxes reach models only through the gateway",
                    name);
    return verdict == VERDICT_ALLOWED ||
           fail(error, ERROR_INVALID, "%s is a cloud's metadata service, which is never allowed",
                name);
}

static bool is_loopback(const char *name)
{
    Address address;
    return g_str_equal(name, "localhost") ||
           (address_parse(name, &address) && address_zone(&address) == ZONE_LOOPBACK);
}

bool host_rule_parse(const char *text, HostRule *ret, GError **error)
{
    if (!parse_rule(text, ret))
        return fail(error, ERROR_INVALID,
                    "\"%s\" is not a host. Write example.com, *.example.com or example.com:5432",
                    text);
    if (is_loopback(ret->name))
        return fail(
            error, ERROR_INVALID,
            "inside a sandbox, %1$s is the sandbox. To reach a port of this machine, make it "
            "with --service localhost:%2$u=%2$u",
            ret->name, ret->port ? ret->port : web_ports[0]);
    return check_open(ret->name, error) &&
           (!address_parse(ret->name, &(Address){0}) ||
            fail(error, ERROR_INVALID, "%s is a bare address, and only names can be allowed",
                 ret->name));
}

bool service_rule_parse(const char *text, HostRule *ret, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    if (!sides[0] || !sides[1] || !parse_rule(sides[0], ret) || !ret->port || *ret->name == '*' ||
        !parse_port(g_strstrip(sides[1]), &ret->service_port) ||
        (address_parse(ret->name, &(Address){0}) && !is_loopback(ret->name)))
        return fail(error, ERROR_INVALID,
                    "--service takes NAME:PORT=HOSTPORT, as in db:5432=5432, not \"%s\"", text);
    if (is_loopback(ret->name))
        g_strlcpy(ret->name, "localhost", sizeof ret->name);
    return check_open(ret->name, error);
}

bool mirror_rule_parse(const char *url, Zone reach, HostRule *ret)
{
    bool is_plain = g_str_has_prefix(url, "http://");
    if ((!is_plain && !g_str_has_prefix(url, "https://")) || !parse_rule(url, ret) ||
        *ret->name == '*')
        return false;
    ret->reach = reach;
    if (!is_loopback(ret->name))
        return true;
    g_strlcpy(ret->name, "localhost", sizeof ret->name);
    ret->port = ret->service_port = ret->port ? ret->port : web_ports[!is_plain];
    return reach == ZONE_LOOPBACK;
}

bool login_rule_parse(const char *text, HostRule *ret, GError **error)
{
    if (!parse_rule(text, ret))
        return fail(error, ERROR_FAILED, "\"%s\" is not a host", text);
    ret->is_for_login = true;
    return true;
}

char *host_rule_text(const HostRule *rule)
{
    if (rule->service_port)
        return g_strdup_printf("%s:%u=%u", rule->name, rule->port, rule->service_port);
    return rule->port ? g_strdup_printf("%s:%u", rule->name, rule->port) : g_strdup(rule->name);
}
