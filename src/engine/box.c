#include "engine/box.h"

#include <fcntl.h>
#include <string.h>

#include "gateway/models.h"
#include "repo/staging.h"
#include "sandbox/transfer.h"
#include "wire/jail_protocol.h"
#include "wire/pack.h"

#define BASELINE_FILE "baseline"
#define PROBE_TIMEOUT_MS 20000
#define PROBE_OUTPUT_MAX ((size_t)16 << 20)

static const char *const fixed_variables[][2] = {
    {"HOME", SANDBOX_HOME},
    {"USER", SANDBOX_USER},
    {"LOGNAME", SANDBOX_USER},
    {"LANG", "C.UTF-8"},
};

static void box_clear(void *data)
{
    Box *box = data;
    sandbox_free(box->sandbox);
    g_hash_table_unref(box->agents);
    /* A connection that is still being served must not start another call. */
    grant_set_upstream(box->grant, NULL);
    grant_unref(box->grant);
    checkout_free(box->checkout);
    scratch_free(box->trash);
    g_free(box->folder);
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
    g_autoptr(Upstream) upstream = upstream_new(caller_variables(caller), caller->settings, NULL);
    if (upstream)
        grant_set_upstream(box->grant, upstream);
}

Agent *box_take_agent(Box *box, const char *session_id)
{
    LOCKED(&box->lock);
    g_autofree void *key = NULL;
    void *agent = NULL;
    g_hash_table_steal_extended(box->agents, session_id, &key, &agent);
    return agent;
}

void box_keep_agent(Box *box, const char *session_id, Agent *agent)
{
    LOCKED(&box->lock);
    g_hash_table_replace(box->agents, g_strdup(session_id), agent);
}

GString *box_output(const Box *box, const char *const *argv, const Wait *wait, GError **error)
{
    ProcessSpec spec = {SANDBOX_PROJECT, argv, (const char *const *)box->environment,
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

Snapshot *box_baseline(Box *box, GError **error)
{
    g_autofree char *file = g_build_filename(box->folder, BASELINE_FILE, NULL);
    return sandbox_machine(box->sandbox)->is_layered ? snapshot_empty()
                                                     : snapshot_load(file, error);
}

static bool export_and_confirm(Archive *archive, const Repo *repo, const char *from, const char *to,
                               GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool written = staging_export(repo, from, to, archive, &cause);
    return cause ? fail_with(error, &cause) : transfer_confirm(archive, written, error);
}

bool box_write_tree(Box *box, const Repo *repo, const char *root, const char *from, const char *to,
                    const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    return transfer_open(box->sandbox, GUEST_PUT, root, NULL, wait, &archive, error) &&
           export_and_confirm(&archive, repo, from, to, error);
}

static bool copy_checkout(Box *box, bool will_keep, const Wait *wait, GError **error)
{
    g_autofree char *files = g_build_filename(box->checkout->layer, LAYER_PROJECT, NULL);
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(box->sandbox, GUEST_PUT, SANDBOX_PROJECT, NULL, wait, &archive, error) ||
        !transfer_confirm(&archive, pack_tree(&archive, AT_FDCWD, files, NULL), error))
        return false;
    if (!will_keep)
        return true;
    g_autofree char *file = g_build_filename(box->folder, BASELINE_FILE, NULL);
    g_autoptr(Snapshot) baseline = snapshot_take(box->sandbox, wait, error);
    return baseline && snapshot_save(baseline, file, error);
}

/* The checkout is shared, so the branch is put on top of it. */
static bool put_branch(Archive *archive, const WorkspaceRow *row)
{
    g_autofree char *ref = g_strconcat(".git/", row->branch, NULL);
    g_autofree char *head = g_strdup_printf("ref: %s\n", row->branch);
    g_autofree char *commit = g_strconcat(row->head, "\n", NULL);
    return archive_put_text(archive, ref, commit) && archive_put_text(archive, ".git/HEAD", head);
}

static bool fill_project(Box *box, const WorkspaceRow *row, const Repo *repo, const Wait *wait,
                         GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if ((!sandbox_machine(box->sandbox)->is_layered &&
         !copy_checkout(box, row->name, wait, error)) ||
        !transfer_open(box->sandbox, GUEST_PUT, SANDBOX_PROJECT, NULL, wait, &archive, error))
        return false;
    if (row->branch && !put_branch(&archive, row))
        return transfer_confirm(&archive, false, error);
    return export_and_confirm(&archive, repo, row->head, row->draft_tree, error);
}

static bool fill_home(Box *box, const WorkspaceRow *row, const Wait *wait, GError **error)
{
    GHashTable *files = sandbox_machine(box->sandbox)->home_files;
    if (!*row->excludes && !g_hash_table_size(files))
        return true;
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(box->sandbox, GUEST_PUT, SANDBOX_HOME, NULL, wait, &archive, error))
        return false;
    bool written =
        !*row->excludes || archive_put_text(&archive, ".config/git/ignore", row->excludes);
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *path, *text; written && g_hash_table_iter_next(&each, &path, &text);)
        written = archive_put_text(&archive, path, text);
    return transfer_confirm(&archive, written, error);
}

static char **environment_for(const Box *box, const WorkspaceRow *row)
{
    char **environment =
        grant_set_variables(box->grant, g_strdupv(sandbox_machine(box->sandbox)->variables));
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_variables); i++)
        environment =
            g_environ_setenv(environment, fixed_variables[i][0], fixed_variables[i][1], TRUE);
    g_autoptr(json_t) stored = json_loads(row->variables, 0, NULL);
    g_auto(GStrv) given = json_to_bytes_list(stored);
    for (char **each = given; each && *each; each++) {
        g_auto(GStrv) parts = g_strsplit(*each, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    return environment;
}

static void on_connection(void *data, uint32_t port, int fd)
{
    const Box *box = data;
    if (port == GATEWAY_PORT)
        models_accept(box->grant, fd, &box->engine->background);
    else
        close(fd);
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

static bool start_sandbox(Box *box, const Caller *caller, const WorkspaceRow *row, const Repo *repo,
                          GError **error)
{
    Engine *engine = box->engine;
    Adoption adoption = {provider_find(row->provider, error), caller->settings};
    if (!adoption.provider)
        return false;
    if (repo) {
        box->checkout = checkout_get(repo, row->head, row->head_in_mirror, adopt, &adoption,
                                     &caller->wait, error);
        if (!box->checkout)
            return false;
    }
    g_autofree char *settings_folder = g_path_get_dirname(engine->settings_file);
    MachineSpec spec = {
        .folder = box->folder,
        .layer = repo ? box->checkout->layer : NULL,
        .history = repo ? box->checkout->history : NULL,
        .caller_variables = caller_variables(caller),
        .private_folders = STRV(engine->state, settings_folder),
        .project = *row->folder ? row->folder : NULL,
        .settings = caller->settings,
    };
    SandboxHooks hooks = {on_connection, on_lost, box};
    box->sandbox =
        sandbox_start(engine->hub, adoption.provider, &spec, &hooks, &caller->wait, error);
    return box->sandbox != NULL;
}

Box *box_start(Engine *engine, const Caller *caller, const WorkspaceRow *row, const Repo *repo,
               const char *folder, GError **error)
{
    g_autoptr(Box) box = g_atomic_rc_box_new0(Box);
    box->engine = engine;
    box->grant = grant_new(engine->store,
                           &(Spender){row->team_id, row->person_id, row->name ? row->id : NULL});
    box->folder = g_strdup(folder);
    box->directory = g_build_filename(SANDBOX_PROJECT, row->subfolder, NULL);
    box->search_path = g_strdup(caller_search_path(caller));
    box->release_ms = caller->settings->release_seconds * (gint64)1000;
    box->agents =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)agent_free);
    box->was_filled = !folder_is_sealed(folder);
    if ((box->was_filled && !folder_remove(folder, error)) ||
        !start_sandbox(box, caller, row, repo, error))
        return NULL;

    sandbox_listen(box->sandbox, GATEWAY_PORT);
    box->environment = environment_for(box, row);
    box_take_key(box, caller);
    if (box->was_filled && ((repo && !fill_project(box, row, repo, &caller->wait, error)) ||
                            !fill_home(box, row, &caller->wait, error)))
        return NULL;
    /* From here on the files have unsynced writes, which a power cut would tear. A full disk keeps
     * the old seal, and must not keep the user from going in to make room. */
    if (row->name && !folder_seal(folder, false, box->was_filled ? error : NULL) && box->was_filled)
        return NULL;
    return g_steal_pointer(&box);
}
