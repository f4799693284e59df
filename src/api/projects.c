#include "api/handlers.h"
#include "api/harnessbox.h"
#include "base/ids.h"
#include "engine/upload.h"
#include "harness/harness.h"
#include "policy/security.h"
#include "provider/provider.h"
#include "store/catalog.h"

#define DAY_SECONDS 86400
#define SANDBOX_TIMEOUT_LEAST 60
#define SANDBOX_TIMEOUT_USUAL 1800

const Param project_settings[] = {
    {"provider", PARAM_TEXT},
    {"default_harness", PARAM_TEXT},
    {"sandbox_timeout", PARAM_COUNT, .is_ignored = true},
    {"session_timeout", PARAM_COUNT},
    {"skip_permissions", PARAM_FLAG},
    {"security_policy", PARAM_OBJECT},
    {0},
};

static const struct {
    const char *name;
    glong longest;
} texts[] = {{"name", 120}, {"remote", 2048}, {"default_branch", 255}};

/* Only the settings that were given are stored. The rest follow the server's. */
static json_t *describe(const Call *call, json_t *project)
{
    const Settings *settings = call->caller->settings;
    json_object_del(project, "upload_id");
    json_object_update_missing_new(
        json_object_get(project, "workspace_settings"),
        json_pack("{ss ss si si sb s{}}", "provider", settings->provider, "default_harness",
                  caller_harness(call->caller), "sandbox_timeout", SANDBOX_TIMEOUT_USUAL,
                  "session_timeout", (int)MIN(settings->idle_seconds, DAY_SECONDS),
                  "skip_permissions", true, "security_policy"));
    return project;
}

static bool take_texts(json_t *project, const json_t *params, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = g_strdup(json_get_string(params, texts[i].name));
        if (text && (!*g_strstrip(text) || g_utf8_strlen(text, -1) > texts[i].longest ||
                     g_regex_match_simple("\\p{Cc}", text, 0, 0)))
            return fail(error, ERROR_INVALID, "\"%s\" must be a line of 1 to %ld characters",
                        texts[i].name, texts[i].longest);
        if (text)
            json_object_set_new(project, texts[i].name, json_string(text));
    }
    return true;
}

/* Whether somebody may fetch it is decided when they make a workspace. */
static bool check_remote(const Call *call, const char *remote, GError **error)
{
    g_autoptr(Url) url = url_parse(remote, call->caller->role == ROLE_OPERATOR ? "/" : NULL, error);
    if (!url)
        return fail_prefix(error, "\"remote\"");
    if (!url_is_meant(remote) && *remote != '/')
        return fail(error, ERROR_INVALID, "\"remote\" must be a repository's URL");
    return !url->token || fail(error, ERROR_INVALID,
                               "\"remote\" has a password, which all the team could then read");
}

static bool check_seconds(const json_t *settings, const char *name, int least, GError **error)
{
    json_int_t seconds = json_get_integer(settings, name);
    return !json_object_get(settings, name) || (seconds >= least && seconds <= DAY_SECONDS) ||
           fail(error, ERROR_INVALID, "\"workspace_settings.%s\" must be from %d to %d", name,
                least, DAY_SECONDS);
}

static bool check_settings(const Call *call, const json_t *settings, GError **error)
{
    const char *provider = provider_meant(call, json_get_string(settings, "provider"));
    const char *harness = json_get_string(settings, "default_harness");
    if (provider && !provider_find(provider, error))
        return fail_prefix(error, "\"workspace_settings.provider\"");
    if (harness && !harness_find(harness, call->caller->settings, error))
        return fail_prefix(error, "\"workspace_settings.default_harness\"");
    g_autoptr(Policy) policy = policy_parse(json_object_get(settings, "security_policy"), error);
    if (!policy)
        return fail_prefix(error, "\"workspace_settings.security_policy\"");
    return check_seconds(settings, "sandbox_timeout", SANDBOX_TIMEOUT_LEAST, error) &&
           check_seconds(settings, "session_timeout", 0, error);
}

/* They are replaced whole. */
static bool take_settings(const Call *call, json_t *project, GError **error)
{
    const json_t *given = json_object_get(call->params, "workspace_settings");
    if (!json_is_object(given))
        return true;
    json_t *settings = json_object();
    json_object_set_new(project, "workspace_settings", settings);
    for (const Param *each = project_settings; each->name; each++)
        if (!json_is_null(json_object_get(given, each->name)))
            json_object_set(settings, each->name, json_object_get(given, each->name));
    return check_settings(call, settings, error);
}

static bool take_source(const Call *call, json_t *project, GError **error)
{
    const json_t *upload = json_object_get(call->params, "upload");
    bool has_remote = json_get_string(call->params, "remote") != NULL;
    if (json_is_object(upload))
        return has_remote ? fail(error, ERROR_INVALID, "\"upload\" cannot go with \"remote\"")
                          : upload_save(call->engine, call->caller, upload, project, error);
    if (!has_remote)
        return json_object_get(project, "remote") ||
               fail(error, ERROR_INVALID, "\"remote\" is missing");
    json_object_update_new(project, json_pack("{sn sn}", "upload_id", "upload_tree"));
    return check_remote(call, json_get_string(project, "remote"), error);
}

static bool take_all(const Call *call, json_t *project, GError **error)
{
    return take_texts(project, call->params, error) && take_settings(call, project, error) &&
           (git_check_branch(json_get_string(project, "default_branch"), &call->caller->wait,
                             error) ||
            fail_prefix(error, "\"default_branch\"")) &&
           take_source(call, project, error);
}

/* Takes `project`, which is NULL after a failure. */
static json_t *save(const Call *call, json_t *project, const char *now, GError **error)
{
    g_autoptr(json_t) before = project, after = json_copy(project);
    if (!before || !take_all(call, after, error))
        return NULL;
    json_object_set_new(after, "updated_at", json_string(now));
    bool is_saved = catalog_save(call->engine->store, call->caller->team_id, after, error);
    if (g_strcmp0(json_get_string(before, "upload_id"), json_get_string(after, "upload_id")) != 0 ||
        g_strcmp0(json_get_string(before, "upload_tree"), json_get_string(after, "upload_tree")) !=
            0)
        upload_release(call->engine, is_saved ? before : after);
    return is_saved ? describe(call, g_steal_pointer(&after)) : NULL;
}

static json_t *find(const Call *call, GError **error)
{
    return catalog_find(call->engine->store, call->caller->team_id,
                        json_get_string(call->params, "project"), error);
}

json_t *handle_project_list(const Call *call, GError **error)
{
    json_t *projects = catalog_list(call->engine->store, call->caller->team_id, error);
    for (size_t i = 0; i < json_array_size(projects); i++)
        describe(call, json_array_get(projects, i));
    return projects;
}

json_t *handle_project_get(const Call *call, GError **error)
{
    return describe(call, find(call, error));
}

json_t *handle_project_create(const Call *call, GError **error)
{
    g_autofree char *id = id_new(), *now = timestamp_now();
    return save(call,
                json_pack("{ss ss ss s{}}", "project_id", id, "created_at", now, "default_branch",
                          "main", "workspace_settings"),
                now, error);
}

/* Or one change could undo another, or bring back what has just been removed. */
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;

json_t *handle_project_update(const Call *call, GError **error)
{
    LOCKED(&changing);
    g_autofree char *now = timestamp_now();
    return save(call, find(call, error), now, error);
}

json_t *handle_project_remove(const Call *call, GError **error)
{
    LOCKED(&changing);
    g_autoptr(json_t) project = find(call, error);
    if (!project || !catalog_remove(call->engine->store, project, error))
        return NULL;
    upload_release(call->engine, project);
    return describe(call, g_steal_pointer(&project));
}
