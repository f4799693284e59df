#include "engine/reserved.h"

#include "policy/hosts.h"

bool reserved_check(const Caller *caller, const char *what, GError **error)
{
    return caller->role == ROLE_OPERATOR ||
           fail(error, ERROR_FORBIDDEN, "only the server's operator can %s", what);
}

bool reserved_check_params(const Caller *caller, const json_t *params, GError **error)
{
    static const char *const parameters[][2] = {
        {"mount", "mount a folder of its machine"},
        {"service", "lead to a port of its machine"},
        {"own_login", "use an agent's own login"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        const json_t *value = json_object_get(params, parameters[i][0]);
        if (json_is_true(value) || json_array_size(value))
            return reserved_check(caller, parameters[i][1], error);
    }
    return !caller->settings->policy_file || !json_is_object(json_object_get(params, "policy")) ||
           reserved_check(caller, "put another policy in the place of the server's", error);
}

bool reserved_check_limits(const Caller *caller, const Limits *limits, GError **error)
{
    const Limits *most = &caller->settings->limits;
    if (limits->cpus <= most->cpus && limits->memory <= most->memory && limits->disk <= most->disk)
        return true;
    g_autofree char *memory = g_format_size_full(most->memory, G_FORMAT_SIZE_IEC_UNITS),
                    *disk = g_format_size_full(most->disk, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *what = g_strdup_printf(
        "give a sandbox more than %g CPUs, %s of memory or %s of disk", most->cpus, memory, disk);
    return reserved_check(caller, what, error);
}

static bool covers(const HostRule *wide, const HostRule *narrow)
{
    return *wide->name == '*' ? g_str_has_suffix(narrow->name, wide->name + 1)
                              : g_str_equal(wide->name, narrow->name);
}

static bool overlaps(const HostRule *listed, const HostRule *rule)
{
    return covers(listed, rule) || covers(rule, listed);
}

static bool includes(const HostRule *listed, const HostRule *rule)
{
    return covers(listed, rule) && listed->port == rule->port;
}

static bool any_in(const char *setting, bool (*fits)(const HostRule *, const HostRule *),
                   const HostRule *rule)
{
    g_auto(GStrv) texts = settings_list(setting);
    HostRule listed;
    for (char **text = texts; *text; text++)
        if (host_rule_parse(*text, &listed, NULL) && fits(&listed, rule))
            return true;
    return false;
}

bool reserved_check_hosts(const Caller *caller, const json_t *hosts, GError **error)
{
    const Settings *settings = caller->settings;
    for (size_t i = 0; caller->role != ROLE_OPERATOR && i < json_array_size(hosts); i++) {
        const char *text = json_string_value(json_array_get(hosts, i));
        HostRule rule;
        if (!host_rule_parse(text ? text : "", &rule, error))
            return false;
        if (any_in(settings->internal_hosts, overlaps, &rule) &&
            !any_in(settings->allowed_hosts, includes, &rule))
            return fail(error, ERROR_FORBIDDEN,
                        "only the server's operator can allow %s, which covers an internal host",
                        rule.name);
    }
    return true;
}
