#include "base/settings.h"

#include <string.h>

#include "base/ini.h"
#include "base/string_sets.h"

#define YEAR (365 * 24 * 3600)
/* An official image that has git, build tools, Python and Node.js. */
#define CONTAINER_IMAGE "docker.io/library/node:22-bookworm"

typedef enum { TEXT, WHOLE, SIZE, CPUS, MONEY } Type;

typedef struct {
    const char *group, *key, *preset;
    size_t offset;
    Type type;
    guint64 least, most;        /* Of a whole number, and the first of a size too. */
    const char *const *choices; /* Of the text, if it is not free. */
} Setting;

#define FIELD(name) .offset = offsetof(Settings, name)
#define ONE_OF(...) .choices = STRV(__VA_ARGS__)

/* clang-format off */
#define VENDOR(group, vendor, address, patience) \
    {group, "base_url", address, FIELD(vendors[vendor].base_url)}, \
    {group, "api_key", NULL, FIELD(vendors[vendor].api_key)}, \
    {group, "tools", "search", FIELD(vendors[vendor].tools), ONE_OF("none", "search", "any")}, \
    {group, "first_answer", patience, FIELD(vendors[vendor].first_answer_seconds), WHOLE, 1, YEAR}
/* clang-format on */

static const Setting table[] = {
    {"agent", "harness", NULL, FIELD(harness)},
    {"agent", "model", NULL, FIELD(model)},
    {"agent", "policy", NULL, FIELD(policy_file)},
    {"agent", "silence", "900", FIELD(silence_seconds), WHOLE, 1, YEAR},
    {"builtin", "steps", "200", FIELD(builtin_steps), WHOLE, 1, 100000},
    {"builtin", "context", "200000", FIELD(builtin_context), WHOLE, 4096, 10000000},
    {"builtin", "retries", "8", FIELD(builtin_retries), WHOLE, 0, 100},
    VENDOR("anthropic", VENDOR_ANTHROPIC, ANTHROPIC_URL, "20"),
    {"anthropic", "model", "claude-sonnet-5-5", FIELD(vendors[VENDOR_ANTHROPIC].model)},
    /* A reasoning model may think before it sends so much as a header. */
    VENDOR("openai", VENDOR_OPENAI, OPENAI_URL, "120"),
    {"openai", "model", "gpt-6-sol", FIELD(vendors[VENDOR_OPENAI].model)},
    {"allowance", "models", "listed", FIELD(allowance.models)},
    {"allowance", "calls", "30", FIELD(allowance.calls), WHOLE, 0, 1000000000},
    {"allowance", "tokens", "200000", FIELD(allowance.tokens), WHOLE, 0, 1000000000},
    {"allowance", "preview_calls", "60", FIELD(allowance.preview_calls), WHOLE, 0, 1000000000},
    {"allowance", "preview_tokens", "300000", FIELD(allowance.preview_tokens), WHOLE, 0,
     1000000000},
    {"allowance", "at_once", "4", FIELD(allowance.at_once), WHOLE, 1, 64},
    {"allowance", "agent_at_once", "16", FIELD(allowance.agent_at_once), WHOLE, 1, 64},
    {"credits", "per_dollar", "1", FIELD(credits.per_dollar), MONEY, 0, 1000},
    {"credits", "sandbox_hour", "0.1", FIELD(credits.sandbox_hour), MONEY, 0, 1000000},
    {"credits", "build", "1", FIELD(credits.build), MONEY, 0, 1000000},
    {"credits", "hold_turn", "1", FIELD(credits.hold_turn), MONEY, 0, 1000000},
    {"credits", "hold_tokens", "10", FIELD(credits.hold_tokens), MONEY, 0, 1000000},
    {"credits", "budget", "0", FIELD(credits.budget), MONEY, 0, 1000000000},
    {"sandbox", "provider", "native", FIELD(provider)},
    {"sandbox", "image", HOST_IMAGE, FIELD(image)},
    {"sandbox", "nesting", "refuse", FIELD(nesting), ONE_OF("refuse", "allow")},
    {"sandbox", "files", "auto", FIELD(files), ONE_OF("auto", "layers", "copy")},
    {"sandbox", "streams", "pass", FIELD(streams), ONE_OF("pass", "relay")},
    {"sandbox", "idle", "900", FIELD(idle_seconds), WHOLE, 1, YEAR},
    {"sandbox", "release", "3600", FIELD(release_seconds), WHOLE, 1, YEAR},
    {"sandbox", "uid_for_root", "61000", FIELD(uid_for_root), WHOLE, 1, G_MAXINT},
    {"sandbox", "team_providers", NULL, FIELD(remote.offered)},
    {"sandbox", "egress", "enforced", FIELD(remote.egress), ONE_OF("enforced", "unenforced")},
    {"sandbox", "lease", "1800", FIELD(remote.lease_seconds), WHOLE, 3, 24 * 3600},
    {"sandbox", "longest", "86400", FIELD(remote.longest_seconds), WHOLE, 60, YEAR},
    {"sandbox", "reconnect", "120", FIELD(remote.reconnect_seconds), WHOLE, 1, 24 * 3600},
    {"sandbox", "start", "600", FIELD(remote.start_seconds), WHOLE, 1, 24 * 3600},

    {"docker", "host", NULL, FIELD(remote.docker.host)},
    {"docker", "image", CONTAINER_IMAGE, FIELD(remote.docker.image)},
    {"docker", "runtime", NULL, FIELD(remote.docker.runtime)},

    {"kubernetes", "context", NULL, FIELD(remote.kubernetes.context)},
    {"kubernetes", "namespace", NULL, FIELD(remote.kubernetes.namespace)},
    {"kubernetes", "image", CONTAINER_IMAGE, FIELD(remote.kubernetes.image)},
    {"kubernetes", "runtime_class", NULL, FIELD(remote.kubernetes.runtime_class)},
    {"kubernetes", "pull_secret", NULL, FIELD(remote.kubernetes.pull_secret)},
    {"kubernetes", "node_selector", NULL, FIELD(remote.kubernetes.node_selector)},
    {"kubernetes", "reserve", "25", FIELD(remote.kubernetes.reserve_percent), WHOLE, 1, 100},

    {"e2b", "image", "base", FIELD(remote.e2b.image)},

    {"daytona", "image", NULL, FIELD(remote.daytona.image)},
    {"daytona", "target", NULL, FIELD(remote.daytona.target)},

    {"ec2", "image", NULL, FIELD(remote.ec2.image)},
    {"ec2", "region", NULL, FIELD(remote.ec2.region)},
    {"ec2", "type", NULL, FIELD(remote.ec2.type)},
    {"ec2", "subnet", NULL, FIELD(remote.ec2.subnet)},
    {"ec2", "ssh_from", NULL, FIELD(remote.ec2.ssh_from)},
    {"ec2", "address", "public", FIELD(remote.ec2.address)},

    {"ssh", "host", NULL, FIELD(remote.ssh.host)},
    {"ssh", "folder", ".local/state/paddock-sandboxes", FIELD(remote.ssh.folder)},
    {"ssh", "config", NULL, FIELD(remote.ssh.config)},

    {"exec", "image", NULL, FIELD(remote.exec.image)},

    {"network", "presets", "all", FIELD(presets)},
    {"network", "allow", NULL, FIELD(allowed_hosts)},
    {"network", "internal", NULL, FIELD(internal_hosts)},
    {"network", "divert", "auto", FIELD(divert), ONE_OF("auto", "off")},
    {"limits", "cpus", "2", FIELD(limits.cpus), CPUS},
    {"limits", "memory", "2G", FIELD(limits.memory), SIZE, SIZE_LEAST},
    {"limits", "disk", "20G", FIELD(limits.disk), SIZE, SIZE_LEAST},
    {"limits", "processes", "1024", FIELD(limits.processes), WHOLE, 8, 1 << 21},
    {"limits", "output", "0", FIELD(output_max), SIZE},
    {"limits", "command", "300", FIELD(command_seconds), WHOLE, 1, 24 * 3600},
    {"limits", "setup", "1800", FIELD(setup_seconds), WHOLE, 1, YEAR},
    {"limits", "service", "60", FIELD(service_seconds), WHOLE, 1, YEAR},
    {"limits", "preview", "1800", FIELD(preview_seconds), WHOLE, 1, 24 * 3600},
    {"limits", "preview_start", "120", FIELD(preview_start_seconds), WHOLE, 1, 24 * 3600},
    {"limits", "check_output", "100M", FIELD(check_output_max), SIZE},
    {"room", "preset", "open", FIELD(room.preset), ONE_OF("open", "small")},
    {"room", "person", "0", FIELD(room.person), WHOLE, 0, 1000000},
    {"room", "team", "0", FIELD(room.team), WHOLE, 0, 1000000},
    {"room", "workspaces", "0", FIELD(room.workspaces), WHOLE, 0, 1000000},
    {"room", "sandboxes", "0", FIELD(room.sandboxes), WHOLE, 0, 1000000},
    {"room", "builds", "0", FIELD(room.builds), WHOLE, 0, 1000000},
    {"room", "checks", "0", FIELD(room.checks), WHOLE, 0, 1000000},
    {"room", "previews", "0", FIELD(room.previews), WHOLE, 0, 1000000},
    {"room", "waiting", "32", FIELD(room.waiting), WHOLE, 0, 256},
    {"room", "grace", "3", FIELD(room.grace_seconds), WHOLE, 0, YEAR},
    {"repair", "rounds", "2", FIELD(repair_rounds), WHOLE, 0, 10},
    {"repair", "model", NULL, FIELD(repair_model)},
    {"engine", "linger", "10", FIELD(linger_seconds), WHOLE, 1, YEAR},
    {"server", "host", "127.0.0.1", FIELD(server.host)},
    {"server", "port", "8000", FIELD(server.port), WHOLE, 0, G_MAXUINT16},
    {"server", "url", NULL, FIELD(server.url)},
    {"server", "certificate", NULL, FIELD(server.certificate)},
    {"server", "key", NULL, FIELD(server.key)},
    {"server", "behind_proxy", "no", FIELD(server.behind_proxy), ONE_OF("no", "yes")},
    {"server", "preview_domain", NULL, FIELD(server.preview_domain)},
    {"server", "upload", "4G", FIELD(server.upload_max), SIZE, 1 << 20},
    {"server", "connections", "4096", FIELD(server.connections), WHOLE, 1, 16384},
    {"server", "requests_each", "1024", FIELD(server.requests_each), WHOLE, 1, 16384},
};

static bool read_whole(guint *ret, const Setting *setting, const char *value, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(value, 10, setting->least, setting->most, &number, NULL))
        return fail(error, ERROR_FAILED, "%s must be a whole number from %lu to %lu, not \"%s\"",
                    setting->key, setting->least, setting->most, value);
    *ret = (guint)number;
    return true;
}

static bool read_size(guint64 *ret, const Setting *setting, const char *value, GError **error)
{
    if (size_parse(value, ret) && *ret >= setting->least)
        return true;
    g_autofree char *least = size_text(setting->least);
    return fail(error, ERROR_FAILED, "%s must be a size%s%s, as in 512M or 2G, not \"%s\"",
                setting->key, setting->least ? " of at least " : "", setting->least ? least : "",
                value);
}

static bool read_cpus(double *ret, const Setting *setting, const char *value, GError **error)
{
    char *end;
    *ret = g_ascii_strtod(value, &end);
    return (!*end && *ret >= CPUS_LEAST && *ret <= CPUS_MOST) ||
           fail(error, ERROR_FAILED, "%s must be a number from %g to %d, not \"%s\"", setting->key,
                CPUS_LEAST, CPUS_MOST, value);
}

/* Into millionths. */
static bool read_money(gint64 *ret, const Setting *setting, const char *value, GError **error)
{
    char *end;
    double amount = g_ascii_strtod(value, &end);
    if (*end || !(amount >= 0 && amount <= (double)setting->most))
        return fail(error, ERROR_FAILED, "%s must be a number from 0 to %lu, not \"%s\"",
                    setting->key, setting->most, value);
    *ret = (gint64)(amount * 1e6 + 0.5);
    return true;
}

static bool read_text(char **ret, const Setting *setting, const char *value, GError **error)
{
    if (setting->choices && !g_strv_contains(setting->choices, value)) {
        g_autofree char *choices = g_strjoinv(", ", (char **)setting->choices);
        return fail(error, ERROR_FAILED, "%s must be one of %s, not \"%s\"", setting->key, choices,
                    value);
    }
    string_replace(ret, value);
    return true;
}

static bool assign(Settings *settings, const Setting *setting, const char *value, GError **error)
{
    void *field = G_STRUCT_MEMBER_P(settings, setting->offset);
    switch (setting->type) {
    case WHOLE:
        return read_whole(field, setting, value, error);
    case SIZE:
        return read_size(field, setting, value, error);
    case CPUS:
        return read_cpus(field, setting, value, error);
    case MONEY:
        return read_money(field, setting, value, error);
    default:
        return read_text(field, setting, value, error);
    }
}

static bool read_harness(Settings *settings, const char *name, const char *key, const char *value,
                         GError **error)
{
    g_autofree char *lower = g_ascii_strdown(key, -1);
    if (!g_strv_contains(STRV("command", "variables", "conversation"), lower))
        return fail(error, ERROR_FAILED,
                    "a harness has a command, variables and a conversation, but no \"%s\"", key);
    if (!json_object_get(settings->harnesses, name))
        json_object_set_new(settings->harnesses, name, json_object());
    json_object_set_new(json_object_get(settings->harnesses, name), lower, json_string(value));
    return true;
}

static bool read_price(Settings *settings, const char *model, const char *value, GError **error)
{
    if (!g_regex_match_simple("^\\d{1,5}(\\.\\d+)?([,\\s]+\\d{1,5}(\\.\\d+)?){1,3}\\z", value,
                              G_REGEX_RAW, 0) ||
        json_object_set_new(settings->prices, model, json_string(value)))
        return fail(
            error, ERROR_FAILED,
            "a price is dollars for a million tokens of input and of output, and then perhaps "
            "of cache reads and writes, as in `3 15 0.3 3.75`. Not \"%s\"",
            value);
    return true;
}

static const Setting *find(const char *group, const char *key)
{
    for (const Setting *setting = table; setting < table + G_N_ELEMENTS(table); setting++)
        if (!g_ascii_strcasecmp(setting->group, group) && !g_ascii_strcasecmp(setting->key, key))
            return setting;
    return NULL;
}

static bool take(Settings *settings, const char *group, const char *key, const char *value,
                 GError **error)
{
    g_auto(GStrv) words = settings_list(group);
    if (g_strv_length(words) == 2 && !g_ascii_strcasecmp(words[0], "harness"))
        return read_harness(settings, words[1], key, value ? value : "", error);
    if (!g_ascii_strcasecmp(group, "prices"))
        return !value || read_price(settings, key, value, error);
    const Setting *setting = find(group, key);
    if (!setting)
        return fail(error, ERROR_FAILED, "[%s] has no setting called \"%s\"", group, key);
    return assign(settings, setting, value && *value ? value : setting->preset, error);
}

bool settings_is_of_options(const char *section)
{
    return !g_ascii_strcasecmp(section, OPTIONS_SECTION) ||
           !g_ascii_strncasecmp(section, PROJECT_SECTION " /", strlen(PROJECT_SECTION " /"));
}

static bool read_line(void *settings, const IniLine *line, GError **error)
{
    if (!line->key || settings_is_of_options(line->section))
        return true;
    g_autofree char *value = ini_plain_value(line->value);
    return take(settings, line->section, line->key, value, error);
}

static Settings *settings_new(void)
{
    Settings *settings = g_atomic_rc_box_new0(Settings);
    settings->harnesses = json_object();
    settings->prices = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        assign(settings, &table[i], table[i].preset, NULL);
    return settings;
}

Settings *settings_parse(const char *text, size_t size, GError **error)
{
    g_autoptr(Settings) settings = settings_new();
    return ini_read(text, size, read_line, settings, error) ? g_steal_pointer(&settings) : NULL;
}

Settings *settings_load(const char *path, GError **error)
{
    g_autoptr(Settings) settings = settings_new();
    return ini_read_file(path, read_line, settings, error) ? g_steal_pointer(&settings) : NULL;
}

bool settings_check(const char *section, const char *key, const char *value, GError **error)
{
    g_autoptr(Settings) settings = settings_new();
    g_autoptr(GError) cause = NULL;
    return take(settings, section, key, value, &cause) ||
           fail(error, ERROR_INVALID, "%s", cause->message);
}

const char *settings_preset(const char *section, const char *key)
{
    const Setting *setting = find(section, key);
    return setting ? setting->preset : NULL;
}

static void settings_clear(void *data)
{
    Settings *settings = data;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].type == TEXT)
            g_free(G_STRUCT_MEMBER(char *, settings, table[i].offset));
    json_decref(settings->harnesses);
    json_decref(settings->prices);
}

Settings *settings_ref(Settings *settings)
{
    return g_atomic_rc_box_acquire(settings);
}

void settings_unref(Settings *settings)
{
    if (settings)
        g_atomic_rc_box_release_full(settings, settings_clear);
}

char **settings_list(const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value ? value : "", -1);
    /* Among other things, this makes a space of the kind that is pasted from a web page. */
    g_autofree char *plain = g_utf8_normalize(valid, -1, G_NORMALIZE_NFKC);
    g_auto(GStrv) parts = g_strsplit_set(plain, ", \t\"'", -1);
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    for (char **part = parts; *part; part++)
        if (**part)
            g_strv_builder_add(items, *part);
    return g_strv_builder_end(items);
}
