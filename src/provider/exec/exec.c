/* Anyone's own provider, as a program. A machine's name serves as its id. */
#include "base/variables.h"
#include "provider/exec/plugin.h"
#include "provider/remote/printed.h"
#include "provider/remote/station.h"

#define END_STATION_MS 30000

typedef struct {
    Account account;
    Plugin *plugin;
} Exec;

static const Plugin *plugin_of(const Account *account)
{
    return ((const Exec *)account)->plugin;
}

static Account *open_account(const ProviderAccess *access, const Wait *wait, GError **error)
{
    Plugin *plugin = plugin_open(access, wait, error);
    if (!plugin)
        return NULL;
    const char *place = json_get_string(plugin->traits, "place");
    Exec *exec = g_new0(Exec, 1);
    exec->plugin = plugin;
    exec->account.place = g_strdup(place && *place ? place : plugin->program);
    return &exec->account;
}

static void close_account(Account *account)
{
    plugin_free(((Exec *)account)->plugin);
    g_free(account);
}

static bool tell(const Account *account, const char *verb, const char *name, char **variables,
                 const Wait *wait, GError **error)
{
    PluginCall call = {verb, name, (const char *const *)variables};
    g_auto(GStrv) lines = plugin_call(plugin_of(account), &call, wait, error);
    return lines;
}

static void set_number(char ***variables, const char *name, guint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, number);
    variable_set(variables, name, text);
}

static char **order_variables(const Order *order)
{
    char **variables = NULL, cpus[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(cpus, sizeof cpus, "%g", order->limits.cpus);
    variable_set(&variables, "PADDOCK_IMAGE", order->image ? order->image : "");
    variable_set(&variables, "PADDOCK_LASTING", order->is_lasting ? "yes" : "no");
    variable_set(&variables, "PADDOCK_CPUS", cpus);
    set_number(&variables, "PADDOCK_MEMORY", order->limits.memory);
    set_number(&variables, "PADDOCK_DISK", order->limits.disk);
    set_number(&variables, "PADDOCK_PROCESSES", order->limits.processes);
    set_number(&variables, "PADDOCK_LEASE", order->lease_seconds);
    set_number(&variables, "PADDOCK_LONGEST", order->longest_seconds);
    return variables;
}

static bool launch(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    g_auto(GStrv) variables = order_variables(order);
    json_object_set_new(record->facts, FACT_DISPOSABLE,
                        json_boolean(plugin_has(plugin_of(account), "disposable")));
    g_autoptr(GError) cause = NULL;
    bool is_made = record_set_id(record, record->name, &cause) &&
                   tell(account, "create", record->name, variables, wait, &cause);
    /* With no id, it is looked for again later. It may still be on its way. */
    if (error_is(cause, ERROR_TIMED_OUT))
        g_clear_pointer(&record->id, g_free);
    return is_made || fail_with(error, &cause);
}

static bool find_by_name(const Plugin *plugin, const char *name, Presence *ret, const Wait *wait,
                         GError **error)
{
    static const char *const words[] = {
        [PRESENCE_RUNNING] = "running", [PRESENCE_RESTING] = "resting", [PRESENCE_GONE] = "gone"};
    g_auto(GStrv) lines = plugin_call(plugin, &(PluginCall){"status", name}, wait, error);
    if (!lines)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_strv_equal((const char *const *)lines, STRV(words[i]))) {
            *ret = (Presence)i;
            return true;
        }
    }
    return fail(error, ERROR_FAILED, "`%s status` must print only running, resting or gone",
                plugin->program);
}

static bool find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                 GError **error)
{
    return find_by_name(plugin_of(account), record->name, ret, wait, error);
}

static bool pause_machine(Account *account, const Record *record, const Wait *wait, GError **error)
{
    if (!plugin_has(plugin_of(account), "pause"))
        return fail(error, ERROR_WRONG_METHOD, "%s cannot pause", plugin_of(account)->program);
    return tell(account, "pause", record->name, NULL, wait, error);
}

static bool resume(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    g_auto(GStrv) variables = order_variables(order);
    return tell(account, "resume", record->name, variables, wait, error);
}

static bool extend(Account *account, const Record *record, guint lease_seconds, const Wait *wait,
                   GError **error)
{
    g_auto(GStrv) variables = NULL;
    set_number(&variables, "PADDOCK_LEASE", lease_seconds);
    return !plugin_has(plugin_of(account), "extend") ||
           tell(account, "extend", record->name, variables, wait, error);
}

static char *folder_word(const Plugin *plugin, const char *name)
{
    const char *parent = json_get_string(plugin->traits, "folder");
    g_autofree char *path = parent ? g_build_filename(parent, name, NULL) : NULL;
    return g_shell_quote(path ? path : STATION_FOLDER);
}

static char *station_folder(Account *account, const Record *record)
{
    return folder_word(plugin_of(account), record->name);
}

/* What is not disposable may outlast `remove`, and the station must not. */
static bool end_station(const Plugin *plugin, const char *name, const Wait *wait, GError **error)
{
    Presence presence = PRESENCE_GONE;
    if (!plugin_has(plugin, "disposable") && !find_by_name(plugin, name, &presence, wait, error))
        return false;
    if (presence != PRESENCE_RUNNING)
        return true;
    g_autofree char *folder = folder_word(plugin, name);
    g_autofree char *script = station_removal(folder);
    g_autoptr(Duct) duct = plugin_run(plugin, name, script, error);
    g_autoptr(GString) printed = duct ? duct_converse(duct, NULL, wait, error) : NULL;
    return printed;
}

static bool remove_machine(Account *account, const char *id, const Wait *wait, GError **error)
{
    /* A machine that cannot be reached may cost money all the same. */
    Wait brief = wait_within(wait, END_STATION_MS);
    end_station(plugin_of(account), id, &brief, NULL);
    return tell(account, "remove", id, NULL, wait, error);
}

static json_t *list(Account *account, const Wait *wait, GError **error)
{
    g_auto(GStrv) lines = plugin_call(plugin_of(account), &(PluginCall){"list"}, wait, error);
    return lines ? machines_named(lines) : NULL;
}

static Duct *run(Account *account, const Record *record, const char *script, const Wait *wait,
                 GError **error)
{
    return plugin_run(plugin_of(account), record->name, script, error);
}

const Driver exec_driver = {
    .open = open_account,
    .close = close_account,
    .launch = launch,
    .find = find,
    .pause = pause_machine,
    .resume = resume,
    .extend = extend,
    .remove = remove_machine,
    .list = list,
    .run = run,
    .station_folder = station_folder,
};
