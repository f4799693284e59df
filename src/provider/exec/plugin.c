#include "provider/exec/plugin.h"

#include <sysexits.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/variables.h"
#include "provider/remote/printed.h"

#define PROTOCOL "1"
#define ANSWER_MAX ((size_t)1 << 20)
#define DESCRIBE_MS 30000
#define CALL_MS (15 * 60000)
#define RETRY_MS 60000

static const char *const flags[] = {"pause", "extend", "disposable"};

static bool check_traits(const json_t *traits, GError **error)
{
    const char *protocol = json_get_string(traits, "protocol");
    if (g_strcmp0(protocol, PROTOCOL) != 0)
        return fail(error, ERROR_INVALID,
                    "it must print protocol=" PROTOCOL ", the only version that this Paddock has");
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        const char *value = json_get_string(traits, flags[i]);
        if (value && !g_strv_contains(STRV("yes", "no"), value))
            return fail(error, ERROR_INVALID, "%s must be yes or no", flags[i]);
    }
    const char *folder = json_get_string(traits, "folder");
    return !folder || g_path_is_absolute(folder) ||
           fail(error, ERROR_INVALID, "folder must be an absolute path");
}

json_t *traits_parse(char **lines, GError **error)
{
    g_autoptr(json_t) traits = json_object();
    for (; *lines; lines++) {
        g_auto(GStrv) parts = g_strsplit(*lines, "=", 2);
        if (!parts[0] || !parts[1])
            continue;
        g_autofree char *value = ini_plain_value(parts[1]);
        json_object_set_new(traits, g_strchomp(parts[0]), json_text(value));
    }
    return check_traits(traits, error) ? g_steal_pointer(&traits) : NULL;
}

static char *find_program(const ProviderAccess *access, GError **error)
{
    const char *given = access->argument;
    if (!given || !*given) {
        fail(error, ERROR_INVALID, "no program is named. Use --provider exec:PROGRAM");
        return NULL;
    }
    g_autofree char *path = strchr(given, '/')
                                ? g_strdup(given)
                                : program_find(given, variable_get(access->variables, "PATH"));
    if (path && g_path_is_absolute(path) && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
        g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        return g_steal_pointer(&path);
    fail(error, ERROR_NOT_FOUND,
         "cannot run %s. Name an executable file, by its whole path or as it is on your PATH",
         given);
    return NULL;
}

Plugin *plugin_open(const ProviderAccess *access, const Wait *wait, GError **error)
{
    g_autoptr(Plugin) plugin = g_new0(Plugin, 1);
    if (!(plugin->program = find_program(access, error)))
        return NULL;
    plugin->environment = g_strdupv((char **)access->variables);
    variable_set(&plugin->environment, "PADDOCK_PROTOCOL", PROTOCOL);
    variable_set(&plugin->environment, "PADDOCK_OWNER", access->owner);
    Wait brief = wait_within(wait, DESCRIBE_MS);
    g_auto(GStrv) lines = plugin_call(plugin, &(PluginCall){"describe"}, &brief, error);
    if (!lines)
        return NULL;
    if ((plugin->traits = traits_parse(lines, error)))
        return g_steal_pointer(&plugin);
    fail_prefix(error, "`%s describe`", plugin->program);
    return NULL;
}

void plugin_free(Plugin *plugin)
{
    if (!plugin)
        return;
    g_free(plugin->program);
    g_strfreev(plugin->environment);
    json_decref(plugin->traits);
    g_free(plugin);
}

bool plugin_has(const Plugin *plugin, const char *trait)
{
    return json_has_string(plugin->traits, trait, "yes");
}

static char **call_once(const Plugin *plugin, const PluginCall *call, const Wait *wait,
                        GError **error)
{
    g_auto(GStrv) environment = g_strdupv(plugin->environment);
    variables_merge(&environment, call->variables);
    g_autoptr(GString) output = g_string_new(NULL), errors = g_string_new(NULL);
    ChildSpec spec = {STRV(plugin->program, call->verb, call->name),
                      (const char *const *)environment, .fds = {-1, -1, -1, -1}};
    ChildRun run = {.output = output, .errors = errors, .output_max = ANSWER_MAX};
    g_autoptr(GError) cause = NULL;
    if (child_run(&spec, &run, wait, &cause) && run.status == 0)
        return printed_lines(output->str);

    g_autofree char *words = last_words(errors->str);
    if (output->len > ANSWER_MAX)
        fail(error, ERROR_TOO_LARGE, "`%s %s` printed more than 1 MiB", plugin->program,
             call->verb);
    else if (error_is(cause, ERROR_TIMED_OUT))
        fail(error, ERROR_TIMED_OUT, "`%s %s` took too long", plugin->program, call->verb);
    else if (cause)
        fail_with(error, &cause);
    else
        fail(error, run.status == EX_TEMPFAIL ? ERROR_UNAVAILABLE : ERROR_FAILED,
             "`%s %s` failed with status %d%s%s", plugin->program, call->verb, run.status,
             *words ? ": " : "", words);
    return NULL;
}

char **plugin_call(const Plugin *plugin, const PluginCall *call, const Wait *wait, GError **error)
{
    Wait retries = wait_within(wait, RETRY_MS), each = wait_within(wait, CALL_MS);
    /* A machine could still appear after a `create` that was interrupted. */
    if (g_str_equal(call->verb, "create"))
        each.cancel_fd = -1;
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        char **lines = call_once(plugin, call, &each, &cause);
        if (lines)
            return lines;
        if (!error_is(cause, ERROR_UNAVAILABLE) || !rest_pause(&round, &retries, "", NULL)) {
            fail_with(error, &cause);
            return NULL;
        }
    }
}

Duct *plugin_run(const Plugin *plugin, const char *name, const char *script, GError **error)
{
    ChildSpec spec = {STRV(plugin->program, "run", name, script),
                      (const char *const *)plugin->environment};
    return duct_to_child(&spec, error);
}
