#include "engine/box.h"

#include "engine/agents.h"
#include "engine/box_variables.h"
#include "engine/choices.h"
#include "engine/fill.h"
#include "engine/gates.h"
#include "engine/placement.h"
#include "engine/remote_files.h"
#include "engine/spare.h"
#include "engine/toolset.h"
#include "engine/upload.h"
#include "gateway/models.h"
#include "sandbox/limits.h"

#define SANDBOX_PROGRESS "sandbox.progress"
#define PROBE_TIMEOUT_MS 20000
#define PROBE_OUTPUT_MAX ((size_t)16 << 20)

/* Each holds some hundreds of megabytes of the sandbox's memory. */
#define IDLE_AGENTS_MAX 3

typedef struct {
    char *session_id;
    Agent *agent;
} IdleAgent;

static void idle_agent_free(void *data)
{
    g_autofree IdleAgent *idle = data;
    g_free(idle->session_id);
    agent_free(idle->agent);
}

static void box_clear(void *data)
{
    Box *box = data;
    ward_free(box->ward);
    sandbox_free(box->sandbox);
    place_free(box->place);
    network_free(box->network);
    guard_unref(box->guard);
    mcp_door_close(box->door);
    journal_unref(box->journal);
    image_free(box->image);
    g_ptr_array_unref(box->agents);
    g_hash_table_unref(box->programs);
    if (box->gate) {
        gate_close(box->gate);
        hold_release(box->gate->hold);
    }
    gate_unref(box->gate);
    json_decref(box->choices);
    checkout_free(box->checkout);
    layer_unref(box->layer);
    json_decref(box->approved);
    g_ptr_array_unref(box->services);
    scratch_free(box->trash);
    g_free(box->folder);
    g_free(box->project);
    g_free(box->directory);
    g_strfreev(box->environment);
    g_free(box->search_path);
}

Box *box_ref(Box *box)
{
    return g_atomic_rc_box_acquire(box);
}

void box_unref(Box *box)
{
    if (box)
        g_atomic_rc_box_release_full(box, box_clear);
}

void box_take_key(Box *box, const Caller *caller)
{
    if (box->purpose != PURPOSE_BUILD)
        grant_borrow_keys(gate_grant(box->gate, NULL), caller_variables(caller), caller->loans,
                          caller->settings);
    network_follow(box->network, caller);
}

Agent *box_take_agent(Box *box, const char *session_id)
{
    LOCKED(&box->lock);
    for (guint i = 0; i < box->agents->len; i++)
        if (g_str_equal(((IdleAgent *)box->agents->pdata[i])->session_id, session_id)) {
            Agent *agent = g_steal_pointer(&((IdleAgent *)box->agents->pdata[i])->agent);
            g_ptr_array_remove_index(box->agents, i);
            return agent;
        }
    return NULL;
}

void box_keep_agent(Box *box, const char *session_id, Agent *agent)
{
    LOCKED(&box->lock);
    g_ptr_array_add(box->agents,
                    g_memdup2(&(IdleAgent){g_strdup(session_id), agent}, sizeof(IdleAgent)));
    if (box->agents->len > IDLE_AGENTS_MAX)
        g_ptr_array_remove_index(box->agents, 0);
}

GString *box_output(const Box *box, const char *const *argv, const Wait *wait, GError **error)
{
    ProcessSpec spec = {box->project, argv, (const char *const *)box->environment,
                        .merges_output = true};
    g_autoptr(Process) process = process_start(box->sandbox, &spec, error);
    if (!process)
        return NULL;
    Wait limit = wait_within(wait, PROBE_TIMEOUT_MS);
    g_autoptr(GString) said = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t got; said->len < PROBE_OUTPUT_MAX &&
                      (got = io_read(process->output, chunk, sizeof chunk, &limit)) > 0;)
        g_string_append_len(said, chunk, got);
    int status;
    if (!process_wait(process, &limit, &status, error))
        return NULL;
    if (status == 0)
        return g_steal_pointer(&said);
    fail(error, ERROR_FAILED, "`%s` fails in a sandbox, with status %d: %.1000s", argv[0], status,
         g_strstrip(said->str));
    return NULL;
}

static void on_connection(void *data, uint32_t address, uint16_t port, int fd)
{
    const Box *box = data;
    Workers *workers = &box->engine->background;
    if (address == INADDR_LOOPBACK && port == SANDBOX_PORT)
        models_accept(box->gate, fd, workers);
    else if (address == MCP_ADDRESS && box->door)
        mcp_door_accept(box->door, fd);
    else if (port == HOOK_PORT)
        guard_accept(box->guard, fd, workers);
    else
        network_accept(box->network, address, port, fd, workers);
}

static void on_lookup(void *data, const char *name, bool is_noted, int fd)
{
    const Box *box = data;
    egress_look_up(box->network->egress, name, is_noted, fd, &box->engine->background);
}

static void on_lost(void *data)
{
    flag_raise(((Box *)data)->engine->changed);
}

typedef struct {
    const Provider *provider;
    const Settings *settings;
} Adoption;

static bool adopt(const char *layer, const void *data, GError **error)
{
    const Adoption *adoption = data;
    return adoption->provider->adopt_layer(layer, adoption->settings, error);
}

typedef struct {
    const Caller *caller;
    const WorkspaceRow *row;
    const Repo *repo;
    const Builder *builder;
    const json_t *choices;
    const Harness *login; /* Whose own login goes inside, or NULL. */
    json_t *image;        /* Its description. Of a provider's own, nothing is known. */
    Outfit outfit;
} Start;

static void start_clear(Start *start)
{
    json_decref(start->image);
    outfit_clear(&start->outfit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Start, start_clear)

static bool outfit_for_agents(Box *box, Start *start, const Policy *policy, GError **error)
{
    const Settings *settings = start->caller->settings;
    const char *login = json_get_string(start->choices, "own_login");
    box->management =
        (Management){policy, settings->command_seconds,
                     json_get_string(start->choices, "system_prompt"), box->project, login != NULL};
    agents_outfit(&start->outfit, start->caller, &box->management, start->image != NULL,
                  start->row->name != NULL);
    if (box->management.system_prompt)
        outfit_add_file(&start->outfit, SYSTEM_PROMPT_FILE, box->management.system_prompt);
    return !login || (start->login = harness_find(login, settings, error));
}

/* The folder is only ever mounted. Nothing of Paddock's reads it. */
static bool share_login(GArray *shares, const Engine *engine, const Start *start, GError **error)
{
    Share share = {
        g_build_filename(engine->state, "logins", start->row->person_id, start->login->name, NULL),
        g_strdup(LOGIN_FOLDER), true};
    g_array_append_val(shares, share);
    return folder_make(share.source, error);
}

/* All that decides for the sandbox exists before the sandbox does. */
static bool set_bounds(Box *box, const BoxSpec *wanted, Start *start, GError **error)
{
    const WorkspaceRow *row = start->row;
    Engine *engine = box->engine;
    g_autoptr(Policy) policy = policy_parse(json_object_get(start->choices, "policy"), error);
    if (!policy || (row->image_id && !(box->image = image_open(engine, row->image_id, error))))
        return false;
    if (start->builder || box->image)
        start->image = json_incref(start->builder ? (json_t *)start->builder->description
                                                  : box->image->description);
    else if (provider_is_remote(row->provider))
        start->image = json_object();
    if (!start->builder && box->purpose == PURPOSE_WORK &&
        !outfit_for_agents(box, start, policy, error))
        return false;

    char *workspace_id = row->name ? row->id : NULL;
    box->limits = choices_limits(start->choices, start->caller->settings);
    box->gate = gate_for_sandbox(engine, start->caller, wanted, start->choices, policy, error);
    if (!box->gate)
        return false;
    box->journal = journal_new(engine->store, workspace_id);
    box->guard = guard_new(policy, box->journal);
    if (workspace_id && box->purpose == PURPOSE_WORK)
        box->door = mcp_door_new(engine, workspace_id);
    NetworkSpec spec = {engine,       start->caller,
                        row,          start->choices,
                        start->image, start->builder != NULL,
                        box->journal, start->login ? start->login->login_hosts : NULL};
    box->network = network_new(&spec, &start->outfit, error);
    return box->network != NULL;
}

typedef struct {
    const Caller *caller;
    const WorkspaceRow *row;
    Journal *journal;
} Onlooker;

/* A turn's caller has no door, and reads the log. */
static void tell_progress(void *data, const char *text)
{
    const Onlooker *onlooker = data;
    const Caller *caller = onlooker->caller->original;
    json_t *details = json_pack("{so}", "text", json_text(text));
    if (caller && caller->send_event)
        caller_tell(caller, onlooker->row->name ? onlooker->row->id : "", SANDBOX_PROGRESS,
                    details);
    else
        journal_add(onlooker->journal, SANDBOX_PROGRESS, details);
}

static bool start_sandbox(Box *box, const Start *start, GError **error)
{
    Engine *engine = box->engine;
    const Caller *caller = start->caller;
    const WorkspaceRow *row = start->row;
    Adoption adoption = {provider_find(row->provider, error), caller->settings};
    if (!adoption.provider)
        return false;
    if (start->repo) {
        box->checkout = checkout_get(start->repo, row->checkout, row->head_in_mirror, adopt,
                                     &adoption, &caller->wait, error);
        if (!box->checkout)
            return false;
    }

    g_autofree char *settings_folder = g_path_get_dirname(engine->settings_file);
    g_autoptr(GArray) shares = choices_shares(start->choices);
    if (start->login && !share_login(shares, engine, start, error))
        return false;
    const char *image = box->image ? box->image->root : NULL;
    g_auto(GStrv) clean =
        box->purpose != PURPOSE_WORK && json_array_size(json_object_get(box->approved, "setup"))
            ? toolset_without_installs(caller, row->folder)
            : NULL;
    g_autoptr(Spare) spare =
        !row->name && adoption.provider->plan_spare ? spare_borrow(engine) : NULL;
    MachineSpec spec = {
        .folder = box->folder,
        .project_inside = box->project,
        .layer = start->repo ? box->checkout->layer : NULL,
        .prepared = box->layer ? box->layer->files : NULL,
        .history = start->repo ? box->checkout->history : NULL,
        .image = start->builder ? start->builder->root : image,
        .is_builder = start->builder != NULL,
        .has_plain_user = !start->builder && json_get_flag(start->choices, "plain_user"),
        .programs = start->builder ? start->builder->programs : start->outfit.programs,
        .files = start->outfit.files,
        .shares = shares,
        .limits = box->limits,
        .caller_variables = clean ? (const char *const *)clean : caller_variables(caller),
        .private_folders = STRV(engine->state, settings_folder),
        .project = *row->folder ? row->folder : NULL,
        .settings = caller->settings,
        .spare = spare ? &spare->machine : NULL,
        .provider = row->provider,
        .image_name = json_get_string(start->choices, "image"),
        .is_lasting = row->name && box->purpose == PURPOSE_WORK,
        .access = placement_access(engine, caller),
        .progress = {tell_progress, &(Onlooker){caller, row, box->journal}},
    };
    SandboxHooks hooks = {on_connection, on_lookup, on_lost, box};
    box->sandbox =
        sandbox_start(engine->hub, adoption.provider, &spec, &hooks, &caller->wait, error);
    if (!box->sandbox)
        return false;
    sandbox_configure(box->sandbox, &box->limits);
    sandbox_listen(box->sandbox, SANDBOX_PORT);
    sandbox_listen(box->sandbox, HOOK_PORT);
    if (box->door)
        sandbox_listen(box->sandbox, MCP_PORT);
    network_open_ports(box->network, box->sandbox);
    return true;
}

/* Nothing that the working sandbox can write reaches any other, and a build gets only what its key
 * covers. */
static json_t *choices_for(const BoxSpec *spec)
{
    json_t *choices = choices_of(spec->row), *mounts = json_object_get(choices, "mount");
    if (!json_get_flag(choices, "no_network"))
        json_array_extend(json_object_get(choices, "allow"),
                          json_object_get(spec->environment, "hosts"));
    for (size_t i = json_array_size(mounts); spec->purpose != PURPOSE_WORK && i-- > 0;)
        if (spec->purpose == PURPOSE_BUILD || json_get_flag(json_array_get(mounts, i), "writable"))
            json_array_remove(mounts, i);
    if (spec->purpose == PURPOSE_BUILD) {
        json_object_del(choices, "include");
        json_object_del(choices, CHOICE_INCLUDED);
    }
    return choices;
}

static Box *box_new(Engine *engine, const Caller *caller, const BoxSpec *spec)
{
    const WorkspaceRow *row = spec->row;
    Box *box = g_atomic_rc_box_new0(Box);
    box->purpose = spec->purpose;
    box->layer = layer_ref(spec->layer);
    box->approved = json_deep_copy(spec->environment);
    box->services = g_ptr_array_new_with_free_func((GDestroyNotify)process_free);
    box->engine = engine;
    box->folder = g_strdup(spec->folder);
    box->choices = choices_for(spec);
    box->project = choices_project(box->choices);
    box->directory = spec->builder && spec->builder->root
                         ? g_strdup("/")
                         : g_build_filename(box->project, row->subfolder, NULL);
    box->search_path = g_strdup(caller_search_path(caller));
    box->idle_ms = choices_idle_ms(box->choices, caller->settings);
    box->release_ms = caller->settings->release_seconds * (gint64)1000;
    box->agents = g_ptr_array_new_with_free_func(idle_agent_free);
    box->programs = string_set_new();
    box->was_filled = !folder_is_sealed(spec->folder);
    return box;
}

static bool take_place(Box *box, const Caller *caller, const BoxSpec *spec, GError **error)
{
    static const RoomKind rooms[] = {[PURPOSE_WORK] = ROOM_WORK,
                                     [PURPOSE_BUILD] = ROOM_BUILD,
                                     [PURPOSE_CHECK] = ROOM_CHECK,
                                     [PURPOSE_PREVIEW] = ROOM_PREVIEW};
    if (!caller->has_place)
        box->place =
            place_take(box->engine, caller, spec->builder ? ROOM_BUILD : rooms[spec->purpose],
                       spec->row->name ? spec->row->id : NULL, error);
    return caller->has_place || box->place;
}

Box *box_start(Engine *engine, const Caller *caller, const BoxSpec *spec, GError **error)
{
    const char *folder = spec->folder, *changed = spec->builder ? spec->builder->root : NULL;
    g_autoptr(Box) box = box_new(engine, caller, spec);
    if (!take_place(box, caller, spec, error))
        return NULL;
    g_auto(Start) start = {caller,        spec->row,    spec->only_files ? NULL : spec->repo,
                           spec->builder, box->choices, .outfit = outfit_new()};
    if (!set_bounds(box, spec, &start, error) ||
        (box->was_filled && !folder_remove(folder, error)) || !start_sandbox(box, &start, error))
        return NULL;
    box->environment =
        box_variables(box, spec->row, start.image, start.outfit.variables, spec->builder);
    box_take_key(box, caller);
    if (!box_move_in(box, &caller->wait, error) ||
        !(box->was_filled ? box_fill(box, spec, &caller->wait, error)
                          : box_change_layer(box, spec, &caller->wait, error)))
        return NULL;
    if (!box->was_filled)
        sandbox_await_configuration(box->sandbox, &caller->wait);
    box->ward = ward_new(engine->warden, box->sandbox, changed ? changed : folder,
                         box->was_filled && !changed, &box->limits, box->journal);

    return g_steal_pointer(&box);
}
