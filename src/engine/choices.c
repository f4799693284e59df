#include "engine/choices.h"

#include "base/variables.h"
#include "engine/budget.h"
#include "engine/reserved.h"
#include "harness/harness.h"
#include "policy/hosts.h"
#include "policy/names.h"
#include "policy/security.h"
#include "repo/trees.h"
#include "wire/guest_protocol.h"

typedef struct {
    const Engine *engine;
    const Caller *caller;
    const char *project; /* Inside. */
} Chooser;

/* From what was typed to what is stored. */
typedef json_t *Reading(const Chooser *chooser, const char *text, GError **error);

static json_t *rule_as_json(const HostRule *rule)
{
    g_autofree char *text = host_rule_text(rule);
    return json_string(text);
}

static json_t *read_host(const Chooser *chooser, const char *text, GError **error)
{
    HostRule rule;
    return host_rule_parse(text, &rule, error) ? rule_as_json(&rule) : NULL;
}

static json_t *read_service(const Chooser *chooser, const char *text, GError **error)
{
    HostRule rule;
    return service_rule_parse(text, &rule, error) ? rule_as_json(&rule) : NULL;
}

/* No shell expands a tilde that follows an equals sign. */
static char *host_path(const Caller *caller, const char *given)
{
    const char *home = variable_real_home(caller_variables(caller));
    if (home && path_is_within(given, "~"))
        return g_build_filename(home, given + 1, NULL);
    return g_canonicalize_filename(given, caller->folder ? caller->folder : "/");
}

/* The engine's socket would let a sandbox do all that its owner can, and the settings hold keys. */
static bool check_source(const Engine *engine, const char *source, GError **error)
{
    g_autofree char *settings = path_real(engine->settings_file);
    if (!path_is_within(engine->state, source) && !path_is_within(source, engine->state) &&
        !path_is_within(settings ? settings : engine->settings_file, source))
        return true;
    return fail(error, ERROR_FORBIDDEN,
                "%s cannot be mounted, because it holds Paddock's own state or "
                "settings. Mount the folders that are needed",
                source);
}

static bool check_target(const char *project, const char *target, GError **error)
{
    bool is_taken = path_is_within(project, target) || path_is_within(SANDBOX_HOME, target) ||
                    path_is_within(SANDBOX_OWN, target) || g_str_equal(target, "/etc");
    g_autofree char *git = g_build_filename(project, ".git", NULL);
    for (const char *const *folder = STRV(SANDBOX_OWN, git, "/proc", "/sys", "/dev"); *folder;
         folder++)
        is_taken |= path_is_within(target, *folder);
    return !is_taken || fail(error, ERROR_INVALID,
                             "the sandbox needs its own %s. Mount it elsewhere, such as "
                             "/data or %s/data",
                             target, project);
}

static json_t *mount_as_json(const char *source, const char *target, bool is_writable)
{
    return json_pack("{so so sb}", "source", json_bytes(source), "target", json_bytes(target),
                     "writable", is_writable);
}

static json_t *read_mount(const Chooser *chooser, const char *text, GError **error)
{
    bool is_writable = g_str_has_suffix(text, ":rw");
    g_autofree char *given =
        g_strndup(text, strlen(text) - (is_writable || g_str_has_suffix(text, ":ro") ? 3 : 0));
    char *colon = strrchr(given, ':');
    if (!colon || colon == given || (colon[1] != '/' && !path_is_within(colon + 1, "~"))) {
        fail(error, ERROR_INVALID,
             "--mount takes PATH:DEST or PATH:DEST:rw, with an absolute DEST, as in "
             "./data:/data. Not \"%s\"",
             text);
        return NULL;
    }
    *colon++ = '\0';
    g_autofree char *path = host_path(chooser->caller, given);
    g_autofree char *source = path_real(path);
    if (!source) {
        fail(error, ERROR_NOT_FOUND, "cannot mount %s: %s", path, g_strerror(errno));
        return NULL;
    }
    const char *below = colon + (*colon == '~');
    g_autofree char *target =
        g_canonicalize_filename(below + strspn(below, "/"), *colon == '~' ? SANDBOX_HOME : "/");
    if (!check_source(chooser->engine, source, error) ||
        !check_target(chooser->project, target, error))
        return NULL;
    return mount_as_json(source, target, is_writable);
}

static json_t *read_as_typed(const Chooser *chooser, const char *text, GError **error)
{
    return json_bytes(text);
}

static const struct {
    const char *name;
    Reading *read;
} lists[] = {{"allow", read_host},       {"service", read_service}, {"mount", read_mount},
             {"include", read_as_typed}, {"setup", read_as_typed},  {"check", read_as_typed}};

static bool take_lists(json_t *choices, const Chooser *chooser, const json_t *params,
                       GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_auto(GStrv) given = json_to_bytes_list(json_object_get(params, lists[i].name));
        json_t *list = json_array();
        json_object_set_new(choices, lists[i].name, list);
        if (given && g_strv_length(given) > CHOICES_MAX)
            return fail(error, ERROR_INVALID, "--%s can be given at most %d times", lists[i].name,
                        CHOICES_MAX);
        for (char **text = given; text && *text; text++)
            if (json_array_append_new(list, lists[i].read(chooser, *text, error)))
                return false;
    }
    return true;
}

static bool take_limits(json_t *choices, const json_t *params, GError **error)
{
    json_t *cpus = json_object_get(params, "cpus");
    if (json_is_number(cpus) &&
        (json_number_value(cpus) < CPUS_LEAST || json_number_value(cpus) > CPUS_MOST))
        return fail(error, ERROR_INVALID, "--cpus takes a number from %g to %d", CPUS_LEAST,
                    CPUS_MOST);
    json_object_set(choices, "cpus", cpus);
    for (const char *const *name = STRV("memory", "disk"); *name; name++) {
        const char *text = json_get_string(params, *name);
        guint64 size;
        if (text && (!size_parse(text, &size) || size < SIZE_LEAST))
            return fail(error, ERROR_INVALID,
                        "--%s takes a size of at least 16M, as in 512M or 2G. Not \"%s\"", *name,
                        text);
        if (text)
            json_object_set_new(choices, *name, json_integer((json_int_t)size));
    }
    return true;
}

static bool take_policy(json_t *choices, const Chooser *chooser, const json_t *params,
                        GError **error)
{
    const char *setting = chooser->caller->settings->policy_file;
    g_autoptr(json_t) source = json_incref(json_object_get(params, "policy"));
    g_autofree char *folder = g_path_get_dirname(chooser->engine->settings_file);
    g_autofree char *file = NULL;
    if (!json_is_object(source) && setting) {
        file = *setting == '~' ? host_path(chooser->caller, setting)
                               : g_canonicalize_filename(setting, folder);
        source = json_read_file(file, error);
    }
    if (!json_is_object(source))
        return !file || fail_prefix(error, "`policy` under [agent] in " SETTINGS_FILE);
    g_autoptr(Policy) policy = policy_parse(source, error);
    if (!policy)
        return fail_prefix(error, "%s", file ? file : "--policy");
    if (policy->denies_network && json_array_size(json_object_get(choices, "allow")) +
                                      json_array_size(json_object_get(choices, "service")))
        return fail(error, ERROR_INVALID,
                    "the policy has deny_network, so --allow and --service cannot be used");
    if (policy->denies_network)
        json_object_set_new(choices, "no_network", json_true());
    json_object_set(choices, "policy", source);
    return true;
}

static bool take_own_login(json_t *choices, const Caller *caller, GError **error)
{
    const char *name = json_get_string(choices, "harness");
    const Harness *harness =
        harness_find(name ? name : caller_harness(caller), caller->settings, error);
    if (harness && !harness->login_hosts)
        return fail(error, ERROR_INVALID, "--own-login does not work with %s", harness->title);
    return harness && !json_object_set_new(choices, "own_login", json_string(harness->name)) &&
           !json_object_set_new(choices, "harness", json_string(harness->name));
}

static bool take_plain(json_t *choices, const Caller *caller, const json_t *params, GError **error)
{
    for (const char *const *name =
             STRV("dir", "harness", "model", "system_prompt", "budget", "idle", "per_message",
                  "push_on_exit", "require_check", "plain_user");
         *name; name++)
        if (!json_is_null(json_object_get(params, *name)))
            json_object_set(choices, *name, json_object_get(params, *name));
    const char *folder = json_get_string(choices, "dir"),
               *harness = json_get_string(choices, "harness");
    if (folder && (!name_fits_draft(folder) || strlen(folder) > NAME_MAX ||
                   !g_regex_match_simple("^[\\w.@+-]+\\z", folder, 0, 0)))
        return fail(error, ERROR_INVALID,
                    "--dir takes a folder's plain name, as in my-app. Not \"%s\"", folder);
    if (json_string_length(json_object_get(choices, "system_prompt")) > SYSTEM_PROMPT_MAX)
        return fail(error, ERROR_INVALID, "a system prompt can have at most %zu KiB",
                    SYSTEM_PROMPT_MAX >> 10);
    return (!harness || harness_find(harness, caller->settings, error)) &&
           (!json_get_flag(params, "own_login") || take_own_login(choices, caller, error));
}

bool choices_check_agreement(const json_t *choices, GError **error)
{
    const json_t *budget = json_object_get(choices, "budget");
    if (budget && (json_number_value(budget) < 0 || json_number_value(budget) > BUDGET_MOST))
        return fail(error, ERROR_INVALID, "--budget takes a number of dollars, up to a billion");
    if (!json_get_string(choices, "own_login"))
        return true;
    if (budget)
        return fail(
            error, ERROR_INVALID,
            "what an agent does with --own-login is not metered, so --budget could not hold");
    return !json_get_flag(json_object_get(choices, "policy"), "deny_network") ||
           fail(error, ERROR_INVALID, "the policy has deny_network, so --own-login cannot be used");
}

json_t *choices_new(const Engine *engine, const Caller *caller, const json_t *params,
                    GError **error)
{
    g_autoptr(json_t) choices =
        json_pack("{sb}", "no_network", json_get_flag(params, "no_network"));
    if (!reserved_check_params(caller, params, error) ||
        !take_plain(choices, caller, params, error) || !budget_choose(choices, caller, error))
        return NULL;
    g_autofree char *project = choices_project(choices);
    Chooser chooser = {engine, caller, project};
    bool is_fit =
        take_lists(choices, &chooser, params, error) && take_limits(choices, params, error) &&
        take_policy(choices, &chooser, params, error) && choices_check_agreement(choices, error);
    Limits limits = choices_limits(choices, caller->settings);
    return is_fit && reserved_check_limits(caller, &limits, error) &&
                   reserved_check_hosts(caller, json_object_get(choices, "allow"), error)
               ? g_steal_pointer(&choices)
               : NULL;
}

/* From the caller's folder if that is in the project, and otherwise from the project's top. */
static json_t *place_in_project(const Caller *caller, const WorkspaceRow *row, const char *given,
                                GError **error)
{
    if (!reserved_check(caller, "include a file of its machine", error))
        return NULL;
    const char *root = *row->folder ? row->folder : caller->folder;
    bool stands_in_it = caller->folder && path_is_within(caller->folder, root);
    g_autofree char *path = g_canonicalize_filename(given, stands_in_it ? caller->folder : root);
    if (!*row->folder || !path_is_within(path, root) ||
        !name_fits_draft(path + strlen(root) + (path[strlen(root)] == '/')))
        fail(error, ERROR_INVALID,
             "--include takes a file or a folder in the project, and %s is not. "
             "--mount takes any",
             given);
    else if (access(path, R_OK) < 0)
        fail(error, ERROR_NOT_FOUND, "cannot include %s: %s", path, g_strerror(errno));
    else
        return json_bytes(path + strlen(root) + 1);
    return NULL;
}

/* The host runs git in the project, and git runs what its settings name. So a .git at the top of a
 * writable mount is made read-only. One that lies deeper could be swapped, with its folder. */
static bool guard_repositories(json_t *choices, const WorkspaceRow *row, GError **error)
{
    g_autoptr(GArray) shares = choices_shares(choices);
    for (guint i = 0; i < shares->len; i++) {
        const Share *share = &g_array_index(shares, Share, i);
        g_autofree char *source = g_build_filename(share->source, ".git", NULL);
        g_autofree char *target = g_build_filename(share->target, ".git", NULL);
        bool has_git = access(source, F_OK) == 0;
        bool holds_project = *row->folder && path_is_within(row->folder, share->source) &&
                             !(has_git && g_str_equal(row->folder, share->source));
        if (share->is_writable && (holds_project || path_has_git(share->source)))
            return fail(
                error, ERROR_FORBIDDEN,
                "%s cannot be mounted writable: the sandbox could change git's settings "
                "there, and so run commands on this machine. Mount the folders that are needed",
                share->source);
        if (share->is_writable && has_git)
            json_array_append_new(json_object_get(choices, "mount"),
                                  mount_as_json(source, target, false));
    }
    return true;
}

/* The host follows an included path anew for each sandbox, links and all. So none may lead to where
 * a sandbox can put a link. */
static bool guard_included(const json_t *choices, const WorkspaceRow *row, const json_t *included,
                           GError **error)
{
    g_autoptr(GArray) shares = choices_shares(choices);
    g_autofree char *path = json_to_bytes(included);
    g_autofree char *named = g_build_filename(row->folder, path, NULL), *real = path_real(named);
    for (guint i = 0; i < shares->len; i++) {
        const Share *share = &g_array_index(shares, Share, i);
        if (share->is_writable &&
            (path_is_within(named, share->source) || (real && path_is_within(real, share->source))))
            return fail(error, ERROR_FORBIDDEN,
                        "%s cannot be included, because it is in the writable mount of %s: the "
                        "sandbox could make it a link to any file of yours. Use it by the mount",
                        path, share->source);
    }
    return true;
}

bool choices_fit_project(json_t *choices, const Caller *caller, const WorkspaceRow *row,
                         const Repo *repo, GError **error)
{
    if (!guard_repositories(choices, row, error))
        return false;
    json_t *includes = json_object_get(choices, "include");
    for (size_t i = 0; !row->upload && i < json_array_size(includes); i++) {
        g_autofree char *given = json_to_bytes(json_array_get(includes, i));
        if (json_array_set_new(includes, i, place_in_project(caller, row, given, error)) ||
            !guard_included(choices, row, json_array_get(includes, i), error))
            return false;
    }
    g_autoptr(GHashTable) foreign = choices_foreign_paths(choices);
    if (!repo || !g_hash_table_size(foreign))
        return true;
    /* The checkout is written before the base is, so neither may have anything there. */
    Git git = repo_git(repo, &caller->wait);
    for (const char *const *tree = STRV(row->base_tree, row->head); *tree; tree++) {
        g_autoptr(Listing) covered = tree_list(&git, *tree, foreign, error);
        g_autoptr(GPtrArray) paths = covered ? string_set_sorted(covered) : NULL;
        if (!paths || paths->len)
            return paths &&
                   fail(error, ERROR_INVALID,
                        "%s is part of the project already. --include and "
                        "--mount are for paths that git ignores, or that it has nothing at",
                        (char *)paths->pdata[0]);
    }
    return true;
}

json_t *choices_of(const WorkspaceRow *row)
{
    return json_loads(row->choices, 0, NULL);
}

char *choices_project(const json_t *choices)
{
    return g_build_filename(SANDBOX_PROJECT, json_get_string(choices, "dir"), NULL);
}

gint64 choices_idle_ms(const json_t *choices, const Settings *settings)
{
    double seconds = json_number_value(json_object_get(choices, "idle"));
    return (gint64)(1000 * (seconds > 0 ? seconds : settings->idle_seconds));
}

Limits choices_limits(const json_t *choices, const Settings *settings)
{
    double cpus = json_number_value(json_object_get(choices, "cpus"));
    guint64 memory = (guint64)json_get_integer(choices, "memory"),
            disk = (guint64)json_get_integer(choices, "disk");
    const Limits *usual = &settings->limits;
    return (Limits){cpus > 0 ? cpus : usual->cpus, memory ? memory : usual->memory,
                    disk ? disk : usual->disk, usual->processes};
}

static void share_clear(void *data)
{
    g_free(((Share *)data)->source);
    g_free(((Share *)data)->target);
}

static int compare_targets(const void *a, const void *b)
{
    return strcmp(((const Share *)a)->target, ((const Share *)b)->target);
}

GArray *choices_shares(const json_t *choices)
{
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(Share));
    g_array_set_clear_func(shares, share_clear);
    const json_t *mounts = json_object_get(choices, "mount");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        Share share = {json_to_bytes(json_object_get(mount, "source")),
                       json_to_bytes(json_object_get(mount, "target")),
                       json_get_flag(mount, "writable")};
        g_array_append_val(shares, share);
    }
    g_array_sort(shares, compare_targets);
    return shares;
}

GHashTable *choices_foreign_paths(const json_t *choices)
{
    GHashTable *paths = string_set_new();
    g_autofree char *project = choices_project(choices);
    g_auto(GStrv) includes = json_to_bytes_list(json_object_get(choices, "include"));
    for (char **path = includes; path && *path; path++)
        g_hash_table_add(paths, g_strdup(*path));
    g_autoptr(GArray) shares = choices_shares(choices);
    for (guint i = 0; i < shares->len; i++) {
        const char *target = g_array_index(shares, Share, i).target;
        if (path_is_within(target, project))
            g_hash_table_add(paths, g_strdup(target + strlen(project) + 1));
    }
    return paths;
}

json_t *choices_variable_names(const WorkspaceRow *row)
{
    g_autoptr(json_t) stored = json_loads(row->variables, 0, NULL);
    g_auto(GStrv) variables = json_to_bytes_list(stored);
    json_t *names = json_array();
    for (char **each = variables; each && *each; each++)
        json_array_append_new(names, json_text_sized(*each, strcspn(*each, "=")));
    return names;
}
