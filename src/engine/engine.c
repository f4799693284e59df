#include "engine/engine.h"

#include <unistd.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "engine/feed.h"
#include "engine/idle.h"
#include "engine/preview.h"
#include "engine/recovery.h"
#include "engine/rooms.h"
#include "engine/shell.h"
#include "engine/spare.h"
#include "engine/term.h"
#include "engine/workspace.h"
#include "http/listener.h"

static bool open_parts(Engine *engine, GError **error)
{
    g_autofree char *database = g_build_filename(engine->state, STORE_FILE, NULL);
    engine->store = store_open(database, error);
    if (!engine->store ||
        !store_local_owner(engine->store, &engine->local_team_id, &engine->local_person_id,
                           error) ||
        !folder_make(engine->sandboxes, error) || !folder_make(engine->scratch, error))
        return false;
    engine->bank = bank_open(engine->store, error);
    engine->hub = engine->bank ? hub_new(error) : NULL;
    return engine->hub && recovery_run(engine, error) && terms_load(engine, error);
}

Engine *engine_open(const char *state, const char *settings_file, GError **error)
{
    providers_prepare();
    Engine *engine = g_new0(Engine, 1);
    engine->warden = warden_new();
    engine->state = g_strdup(state);
    engine->settings_file = g_strdup(settings_file);
    engine->repos = g_build_filename(state, "repos", NULL);
    engine->sandboxes = g_build_filename(state, "sandboxes", NULL);
    engine->images = g_build_filename(state, "images", NULL);
    engine->scratch = g_build_filename(state, "engine.tmp", NULL);
    engine->changed = flag_new();
    engine->stop = flag_new();
    engine->access_changed = flag_new();
    engine->rooms = rooms_new();
    engine->builds = string_set_new();
    engine->key_removals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    engine->workspaces =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)workspace_unref);
    if (open_parts(engine, error))
        return engine;
    engine_close(engine);
    return NULL;
}

void engine_close(Engine *engine)
{
    workers_wait(&engine->turns);
    previews_end(engine, NULL, NULL, "engine");
    workers_wait(&engine->previewers);
    shells_close(engine, NULL, NULL);
    feeds_close(engine, NULL, NULL, NULL);
    idle_release_all(engine);
    workers_wait(&engine->removals);
    spare_dismiss(engine);
    workers_wait(&engine->background);
    if (engine->hub)
        recovery_waive(engine);
    g_hash_table_unref(engine->workspaces);
    g_hash_table_unref(engine->builds);
    g_hash_table_unref(engine->key_removals);
    rooms_free(engine->rooms);
    warden_free(engine->warden);
    hub_free(engine->hub);
    bank_close(engine->bank);
    store_free(engine->store);
    close(engine->changed);
    close(engine->stop);
    close(engine->access_changed);
    g_free(engine->state);
    g_free(engine->settings_file);
    g_free(engine->repos);
    g_free(engine->sandboxes);
    g_free(engine->images);
    g_free(engine->scratch);
    g_free(engine->local_team_id);
    g_free(engine->local_person_id);
    g_free(engine);
}

char *engine_url(Engine *engine, const Settings *settings)
{
    const ServerSettings *server = &settings->server;
    LOCKED(&engine->lock);
    if (engine->url)
        return g_strdup(engine->url);
    return server->url
               ? g_strndup(server->url, strlen(server->url) - g_str_has_suffix(server->url, "/"))
               : url_of_server(server->host, (guint16)server->port, server->key != NULL);
}

static bool check_unserved(const Engine *engine, GError **error)
{
    return !engine->url ||
           fail(error, ERROR_CONFLICT, "this engine is being served already, at %s", engine->url);
}

bool engine_check_unserved(Engine *engine, GError **error)
{
    LOCKED(&engine->lock);
    return check_unserved(engine, error);
}

bool engine_claim_url(Engine *engine, const char *url, const char *preview_domain, GError **error)
{
    LOCKED(&engine->lock);
    if (url && !check_unserved(engine, error))
        return false;
    string_replace(&engine->url, url);
    string_replace(&engine->preview_domain, preview_domain);
    return true;
}
