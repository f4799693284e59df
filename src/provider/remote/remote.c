#include "provider/remote/remote.h"

#include "base/files.h"
#include "base/string_sets.h"
#include "provider/remote/fleet.h"
#include "provider/remote/mooring.h"
#include "provider/remote/porter.h"
#include "provider/remote/station.h"
#include "wire/scope.h"

/* Nobody waits for these, or can cancel them. */
#define PAUSE_MS (10 * 60 * 1000)
#define REMOVAL_MS (3 * 60 * 1000)

typedef struct {
    Machine machine;
    char *folder, *entry;
    Settings *settings;
    Account *account;
    Record *record; /* Held, once it is set. */
    Order order;
    Mooring *mooring;
    bool is_resting; /* It is known to be. A resume that failed may have had its effect. */
    bool is_slipped;
} Distant;

static void pause_if_running(Distant *distant)
{
    const Driver *driver = distant->account->driver;
    Wait wait = wait_for(PAUSE_MS, -1);
    if (driver->pause && !distant->is_resting)
        driver->pause(distant->account, distant->record, &wait, NULL);
}

/* A machine that cannot be removed keeps its record, by which a later call tries again. */
static void part_with_machine(Distant *distant, bool is_spared)
{
    Record *record = distant->record;
    g_clear_pointer(&distant->mooring, mooring_free);
    if (!record)
        return;
    Fate fate = is_spared ? FATE_LEAVE : fleet_decide(record->name, distant->folder);
    Wait wait = wait_for(REMOVAL_MS, -1);
    if (fate == FATE_REST)
        pause_if_running(distant);
    else if (fate == FATE_REMOVE)
        fleet_remove(distant->account, record, &wait, NULL);
    fleet_let_go(record->name);
    g_clear_pointer(&distant->record, record_free);
}

/* The link's end goes down the tether, and ends the guest. */
void remote_kill(Machine *machine)
{
}

void remote_destroy(Machine *machine)
{
    Distant *distant = (Distant *)machine;
    close_fd(&machine->stream);
    part_with_machine(distant, machine->is_spared);
    account_free(distant->account);
    settings_unref(distant->settings);
    g_strfreev(machine->variables);
    g_hash_table_unref(machine->home_files);
    g_free(machine->project_inside);
    g_free(distant->folder);
    g_free(distant->entry);
    g_free(distant);
}

static bool wake(Distant *distant, const Wait *wait, GError **error)
{
    const Driver *driver = distant->account->driver;
    distant->is_resting = false;
    return driver->resume(distant->account, distant->record, &distant->order, wait, error) &&
           record_save(distant->record, error);
}

/* Takes the machine up, unless it is gone. */
static bool adopt_named(Distant *distant, const char *records, const char *name, const Wait *wait,
                        GError **error)
{
    Account *account = distant->account;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Record) record = record_load(records, name, &cause);
    if (!record)
        return error_is(cause, ERROR_NOT_FOUND) || fail_with(error, &cause);
    /* With a copy of its files here, a machine that is out of this account's sight is not needed.
     */
    Presence presence;
    if (!fleet_find(account, record, &presence, wait, &cause))
        return (error_is(cause, ERROR_CONFLICT) && folder_has_copy(distant->folder)) ||
               fail_with(error, &cause);
    if (presence == PRESENCE_GONE || (presence == PRESENCE_RESTING && !account->driver->resume)) {
        fleet_remove(account, record, wait, NULL);
        return true;
    }
    string_replace(&record->identity, account->identity);
    distant->record = g_steal_pointer(&record);
    return presence == PRESENCE_RUNNING || wake(distant, wait, error);
}

static bool adopt(Distant *distant, const char *records, const Wait *wait, GError **error)
{
    g_autofree char *name = fleet_hold_named(distant->folder);
    bool is_settled = !name || adopt_named(distant, records, name, wait, error);
    if (name && !distant->record) {
        if (is_settled)
            folder_forget_machine(distant->folder);
        fleet_let_go(name);
    }
    return is_settled;
}

static bool launch(Distant *distant, const MachineSpec *spec, const char *records, const Wait *wait,
                   GError **error)
{
    Account *account = distant->account;
    Record *record = distant->record = record_new(records, spec->provider, account->place);
    fleet_hold(record->name);
    record->identity = g_strdup(account->identity);
    record->image = g_strdup(spec->image_name);
    record->is_lasting = spec->is_lasting;
    json_object_set_new(record->facts, FACT_UNCERTAIN, json_true());
    g_autoptr(GError) cause = NULL;
    bool is_launched = record_save(record, &cause) &&
                       account->driver->launch(account, record, &distant->order, wait, &cause);
    if (record->id || !(error_is(cause, ERROR_UNAVAILABLE) || error_is(cause, ERROR_TIMED_OUT)))
        json_object_del(record->facts, FACT_UNCERTAIN);
    return is_launched ? record_save(record, error) : fail_with(error, &cause);
}

static bool start(Distant *distant, const MachineSpec *spec, const Wait *wait, GError **error)
{
    Machine *machine = &distant->machine;
    const RemoteSettings *settings = &spec->settings->remote;
    g_autofree char *records = fleet_folder(spec->access.state);
    if (!(distant->account = fleet_open(&spec->access, spec->provider, wait, error)) ||
        !adopt(distant, records, wait, error))
        return false;
    machine->files = distant->record                    ? FILES_IN_PLACE
                     : folder_has_copy(distant->folder) ? FILES_SAVED
                                                        : FILES_NONE;
    if (!distant->record && spec->only_adopts)
        return fail(error, ERROR_FAILED, "its machine is gone");
    if (!distant->record && !launch(distant, spec, records, wait, error))
        return false;
    fleet_sweep_once(distant->account, spec->access.state, wait);
    Handover handover = {spec, distant->account, distant->record, &distant->order, machine, wait};
    return station_install(distant->account, distant->record, settings->lease_seconds, wait,
                           error) &&
           (distant->mooring = mooring_new(distant->account, distant->record, settings,
                                           &machine->stream, wait, error)) &&
           porter_build(&handover, error);
}

/* A provider's 404 or 429 must not pass for Paddock's own. */
static void blame_provider(GError **error)
{
    if (error && *error && (error_is(*error, ERROR_NOT_FOUND) || error_is(*error, ERROR_TOO_MANY)))
        (*error)->code = error_is(*error, ERROR_TOO_MANY) ? ERROR_UNAVAILABLE : ERROR_FAILED;
}

Machine *remote_create(const MachineSpec *spec, const Wait *wait, GError **error)
{
    const RemoteSettings *settings = &spec->settings->remote;
    Distant *distant = g_new(Distant, 1);
    *distant = (Distant){
        .machine = {.provider = provider_find(spec->provider, NULL),
                    .stream = -1,
                    .project_inside = g_strdup(spec->project_inside),
                    .home_files = string_map_new()},
        .folder = g_strdup(spec->folder),
        .entry = station_entry(0, settings->lease_seconds),
        .settings = settings_ref((Settings *)spec->settings),
    };
    distant->order = (Order){spec->image_name,        spec->limits,
                             spec->is_lasting,        distant->entry,
                             settings->lease_seconds, settings->longest_seconds,
                             &spec->progress};
    Wait limit = wait_within(wait, settings->start_seconds * (gint64)1000);
    bool has_started = folder_make(spec->folder, error) && start(distant, spec, &limit, error);
    distant->order.progress = NULL;
    distant->order.image = distant->record ? distant->record->image : NULL;
    if (has_started)
        return &distant->machine;
    blame_provider(error);
    remote_destroy(&distant->machine);
    return NULL;
}

/* The name comes first: at no moment may the folder seem to have no files at all. */
bool remote_take_files(Machine *machine, GError **error)
{
    const Distant *distant = (Distant *)machine;
    machine->files = FILES_IN_PLACE;
    return !distant->order.is_lasting ||
           (folder_name_machine(distant->folder, distant->record->name, error) &&
            folder_drop_copy(distant->folder, error));
}

Rest remote_pause(Machine *machine)
{
    Distant *distant = (Distant *)machine;
    const Driver *driver = distant->account->driver;
    Rest otherwise = folder_has_copy(distant->folder) ? REST_NONE : REST_FROZEN;
    if (!driver->pause)
        return driver->is_disposable ? otherwise : REST_FROZEN;
    Wait wait = wait_for(PAUSE_MS, -1);
    g_autoptr(GError) cause = NULL;
    mooring_slip(distant->mooring);
    distant->is_resting = distant->is_slipped =
        driver->pause(distant->account, distant->record, &wait, &cause);
    if (distant->is_resting)
        return driver->pause_keeps_processes ? REST_FROZEN : REST_STOPPED;
    /* One that fails to pause may go on costing money, so it is better given up. */
    bool stays = error_is(cause, ERROR_WRONG_METHOD) || otherwise == REST_FROZEN;
    return stays && mooring_take_up(distant->mooring, &wait, NULL) ? REST_FROZEN : REST_NONE;
}

bool remote_resume(Machine *machine, const Wait *wait, GError **error)
{
    Distant *distant = (Distant *)machine;
    Wait limit = wait_within(wait, distant->settings->remote.start_seconds * (gint64)1000);
    if (distant->is_slipped &&
        !(wake(distant, &limit, error) && mooring_take_up(distant->mooring, &limit, error)))
        return false;
    distant->is_slipped = false;
    return remote_take_files(machine, error);
}
