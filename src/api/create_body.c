/* From HarnessBox's two bodies for a new workspace to Paddock's parameters. */
#include "api/harnessbox.h"
#include "base/variables.h"
#include "engine/choices.h"
#include "engine/placement.h"
#include "engine/provision.h"
#include "store/catalog.h"
#include "wire/guest_protocol.h"

#define OBJECT(...) PARAM_OBJECT, .fields = PARAMS(__VA_ARGS__)
#define REQUIRED true

#define USUAL_PROVIDER "e2b"
#define USUAL_TEMPLATE "claude"
/* Work that is based on this branch gets one of its own. */
#define TRUNK "main"

static const Param credentials[] = {
    {"type", PARAM_TEXT}, {"token", PARAM_TEXT}, {"ssh_key", PARAM_TEXT, .is_ignored = true}, {0}};
static const Param file_system[] = {
    {"source", PARAM_TEXT, REQUIRED}, {"mount_path", PARAM_TEXT}, {"writable", PARAM_FLAG}, {0}};

/* clang-format off */
const Param create_body[] = {
    {"git", OBJECT({"repo_url", PARAM_TEXT, REQUIRED}, {"branch", PARAM_TEXT},
                   {"clone_depth", PARAM_COUNT}, {"clone_dir_name", PARAM_TEXT},
                   {"credentials", PARAM_OBJECT, .fields = credentials})},
    {"workspace", OBJECT({"remote", PARAM_TEXT, REQUIRED}, {"branch", PARAM_TEXT},
                         {"clone_depth", PARAM_COUNT}, {"clone_dir_name", PARAM_TEXT},
                         {"auth_token", PARAM_TEXT})},
    {"project_id", PARAM_TEXT},
    {"env_vars", PARAM_OBJECT},
    {"setup_script", PARAM_TEXT},
    {"security_policy", PARAM_OBJECT},
    {"session_timeout", PARAM_COUNT},
    {"skip_permissions", PARAM_FLAG},
    {"template", PARAM_TEXT},
    {"file_system", PARAM_OBJECT, .is_operators = true, .fields = file_system},
    {"api_key", PARAM_TEXT, .is_ignored = true},
    {"cwd", PARAM_TEXT, .is_ignored = true},
    {"sandbox_timeout", PARAM_COUNT, .is_ignored = true},
    {"session_id", PARAM_TEXT, .is_ignored = true},
    {"workspace_id", PARAM_TEXT, .is_ignored = true},
    {0},
};
/* clang-format on */

typedef struct {
    const Call *call;
    json_t *params; /* Both kinds, until the table takes HarnessBox's out. */
    json_t *project;
} Body;

typedef bool Step(Body *body, GError **error);

/* NULL for null too. */
static json_t *member(const json_t *object, const char *name)
{
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* Gives Paddock's `name` what was sent as `field`. Takes `value`, which may be NULL. */
static bool put(const Body *body, const char *name, const char *field, json_t *value,
                GError **error)
{
    g_autoptr(json_t) owned = value;
    if (!owned)
        return true;
    if (member(body->params, name))
        return fail(error, ERROR_INVALID, "\"%s\" cannot go with \"%s\"", field, name);
    call_note_field(body->call, name, field);
    return json_object_set(body->params, name, owned) == 0;
}

static bool fill_from_project(Body *body, GError **error)
{
    /* The setting, the field that it stands for, and Paddock's name for that. */
    static const char *const fields[][3] = {
        {"provider", "provider", "provider"},
        {"default_harness", "harness", "harness"},
        {"session_timeout", "session_timeout", "idle"},
        {"skip_permissions", "skip_permissions", "skip_permissions"},
        {"security_policy", "security_policy", "policy"},
    };
    const Call *call = body->call;
    const char *id = json_get_string(body->params, "project_id");
    if (!id)
        return true;
    body->project = catalog_find(call->engine->store, call->caller->team_id, id, error);
    const json_t *settings = json_object_get(body->project, "workspace_settings");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (!member(body->params, fields[i][1]) && !member(body->params, fields[i][2]))
            json_object_set(body->params, fields[i][1], member(settings, fields[i][0]));
    json_object_set(call_extras(call), CHOICE_PROJECT, member(body->project, "project_id"));
    return body->project != NULL;
}

/* A token is of no use with ssh, which is what USER@HOST:PATH means to git. */
static json_t *as_https(const char *remote)
{
    g_autoptr(GRegex) short_form = g_regex_new("^git@([^:/]+):/?", 0, 0, NULL);
    g_autofree char *url = g_regex_replace(short_form, remote, -1, 0, "https://\\1/", 0, NULL);
    return json_string(url);
}

/* Paddock's `branch` is the one to work on. With a project and no `base`, it is HarnessBox's. */
static bool take_branch(const Body *body, const char *object, const json_t *git, GError **error)
{
    json_t *params = body->params;
    g_autofree char *field = g_strconcat(object, ".branch", NULL);
    g_autoptr(json_t) base = json_incref(member(git, "branch"));
    if (body->project && member(params, "base"))
        return true;
    if (body->project) {
        json_t *named = member(params, "branch");
        json_decref(base);
        base = json_incref(named ? named : member(body->project, "default_branch"));
        string_replace(&field, named ? "branch" : "project_id");
        json_object_del(params, "branch");
    }
    if (!put(body, "base", field, json_incref(base), error))
        return false;
    if (member(params, "branch"))
        return true;
    if (base && g_strcmp0(json_string_value(base), TRUNK) != 0)
        return put(body, "branch", field, json_incref(base), error);
    g_autofree char *folder = g_strconcat(object, ".clone_dir_name", NULL);
    json_t *name = member(git, "clone_dir_name");
    json_object_set_new(call_extras(body->call), CHOICE_NEW_BRANCH,
                        json_boolean(g_strcmp0(json_string_value(name), TRUNK) != 0));
    return put(body, "branch", folder, json_incref(name), error);
}

static bool take_token(const Body *body, const json_t *git, GError **error)
{
    const json_t *given = member(git, "credentials");
    const char *type = json_get_string(given, "type");
    if (type && !g_strv_contains(STRV("token", "gh", "ssh"), type))
        return fail(error, ERROR_INVALID, "\"git.credentials.type\" must be token, gh or ssh");
    json_t *token = member(given ? given : git, given ? "token" : "auth_token");
    return put(body, "git_token", given ? "git.credentials.token" : "workspace.auth_token",
               json_string_length(token) ? json_incref(token) : NULL, error);
}

static bool take_git(Body *body, GError **error)
{
    bool is_legacy = !member(body->params, "git");
    const char *object = is_legacy ? "workspace" : "git", *key = is_legacy ? "remote" : "repo_url";
    const json_t *git = member(body->params, object);
    if (!is_legacy && member(body->params, "workspace"))
        return fail(error, ERROR_INVALID, "\"workspace\" cannot go with \"git\"");
    if (!git && !body->project)
        return true;
    if (json_get_string(body->project, "upload_id"))
        return put(body, "upload", "project_id",
                   json_pack("{sO}", "project", member(body->project, "project_id")), error);
    g_autofree char *remote = g_strconcat(object, ".", key, NULL),
                    *depth = g_strconcat(object, ".clone_depth", NULL),
                    *folder = g_strconcat(object, ".clone_dir_name", NULL);
    const char *url =
        json_get_string(body->project ? body->project : git, body->project ? "remote" : key);
    if (!url_is_meant(url) && *url != '/')
        return fail(error, ERROR_INVALID, "\"%s\" must be a repository's URL", remote);
    /* A depth of null is all of the history, and none at all is one commit. */
    bool has_depth = json_object_get(git, "clone_depth") || member(body->params, "depth");
    return put(body, "repo", body->project ? "project_id" : remote, as_https(url), error) &&
           put(body, "depth", depth,
               has_depth ? json_incref(member(git, "clone_depth")) : json_integer(1), error) &&
           put(body, "dir", folder, json_incref(member(git, "clone_dir_name")), error) &&
           take_token(body, git, error) && take_branch(body, object, git, error);
}

static bool take_variables(Body *body, GError **error)
{
    g_autoptr(json_t) list =
        param_from_variables(member(body->params, "env_vars"), "env_vars", error);
    return list &&
           put(body, "env", "env_vars", json_array_size(list) ? json_incref(list) : NULL, error);
}

static bool take_file_system(Body *body, GError **error)
{
    static const Param alias = {"mount", PARAM_OBJECT, .is_operators = true, .fields = file_system};
    bool is_alias = json_is_object(member(body->params, alias.name));
    const char *field = is_alias ? alias.name : "file_system";
    g_autoptr(json_t) given = json_incref(member(body->params, field));
    if (!given || (is_alias && !param_check(&alias, given, error)))
        return !given;
    json_object_del(body->params, field);
    const char *source = json_get_string(given, "source");
    const char *path = json_get_string(given, "mount_path");
    /* The project is there itself. */
    g_autofree char *leaf = g_path_get_basename(source);
    g_autofree char *target = path && !g_str_equal(path, SANDBOX_PROJECT)
                                  ? g_strdup(path)
                                  : g_build_filename(SANDBOX_PROJECT, leaf, NULL);
    return put(body, "mount", field,
               json_pack("[o]", json_sprintf("%s:%s:%s", source, target,
                                             json_get_flag(given, "writable") ? "rw" : "ro")),
               error);
}

const char *provider_meant(const Call *call, const char *name)
{
    bool has_e2b =
        placement_is_offered(call->caller, USUAL_PROVIDER) &&
        variable_get(placement_access(call->engine, call->caller).variables, "E2B_API_KEY");
    return g_strcmp0(name, USUAL_PROVIDER) == 0 && !has_e2b ? NULL : name;
}

static bool take_machine(Body *body, GError **error)
{
    const Call *call = body->call;
    const char *provider = json_get_string(body->params, "provider");
    if (provider && !provider_meant(call, provider))
        json_object_del(body->params, "provider");
    json_t *template = member(body->params, "template");
    if (json_has_string(body->params, "template", USUAL_TEMPLATE)) {
        g_autoptr(Image) image = image_open_named(call->engine, call->caller, USUAL_TEMPLATE, NULL);
        template = image ? template : NULL;
    }
    return put(body, "image", "template", json_incref(template), error);
}

static bool take_conduct(Body *body, GError **error)
{
    json_t *params = body->params, *script = member(params, "setup_script");
    json_t *policy = member(params, "security_policy"), *idle = member(params, "session_timeout");
    if (json_is_false(member(params, "skip_permissions")))
        json_object_set_new(call_extras(body->call), CHOICE_ASKS, json_true());
    /* A timeout of 0 is none. An empty policy leaves the server's own in force. */
    double seconds = json_number_value(idle) ? json_number_value(idle) : SECONDS_MAX;
    return put(body, "setup", "setup_script",
               json_string_length(script) ? json_pack("[O]", script) : NULL, error) &&
           put(body, "policy", "security_policy",
               json_object_size(policy) ? json_incref(policy) : NULL, error) &&
           put(body, "idle", "session_timeout", idle ? json_real(MIN(seconds, SECONDS_MAX)) : NULL,
               error);
}

/* Whoever comes by HTTP stands in no folder. */
static bool default_to_empty(Body *body, GError **error)
{
    g_autofree char *repo = json_to_bytes(member(body->params, "repo"));
    if (member(body->params, "repo"))
        return !repo || url_is_meant(repo) || *repo == '/' ||
               fail(error, ERROR_INVALID, "\"repo\" must be a URL, or an absolute path");
    if (member(body->params, "upload"))
        return true;
    if (json_is_false(member(body->params, "empty")))
        return fail(error, ERROR_INVALID, "\"empty\" can be false only with \"repo\"");
    if (!member(body->params, "empty"))
        json_object_set_new(body->params, "empty", json_true());
    return true;
}

static json_t *translate(const Call *call, json_t *params, Step *const *steps, GError **error)
{
    Body body = {call, params};
    while (*steps && (*steps)(&body, error))
        steps++;
    json_decref(body.project);
    if (*steps)
        g_clear_pointer(&params, json_decref);
    return params;
}

static Step *const all_steps[] = {
    fill_from_project, take_git,     take_variables,   take_file_system,
    take_machine,      take_conduct, default_to_empty, NULL,
};

json_t *adapt_create(const Call *call, GError **error)
{
    return translate(call, json_copy((json_t *)call->params), all_steps, error);
}

/* Clients of that route made up a project's id, and it was ignored. */
json_t *adapt_legacy_create(const Call *call, GError **error)
{
    json_t *params = json_copy((json_t *)call->params);
    const char *id = json_get_string(params, "project_id");
    g_autoptr(json_t) project =
        id ? catalog_find(call->engine->store, call->caller->team_id, id, NULL) : NULL;
    if (!project)
        json_object_del(params, "project_id");
    return translate(call, params, all_steps, error);
}

json_t *adapt_origin(const Call *call, GError **error)
{
    return translate(call, json_copy((json_t *)call->params),
                     (Step *const[]){default_to_empty, NULL}, error);
}
