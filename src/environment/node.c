/* npm, pnpm, yarn and Bun. */
#include <string.h>

#include "environment/ecosystems.h"
#include "environment/inputs.h"

#define MANIFEST "package.json"
#define PNPM_WORKSPACE "pnpm-workspace.yaml"
#define NODE_INPUTS MANIFEST " .npmrc .nvmrc .node-version patches"
#define YARN_INPUTS "yarn.lock .yarnrc .yarnrc.yml .yarn"
/* Install scripts that need no file but the inputs. Without a .git, husky does nothing. */
#define HARMLESS_SCRIPT                                                                            \
    "\\A(husky( install)?( \\|\\| true)?|patch-package|npx (-y |--yes )?only-allow \\w+)\\z"
/* Unless CI is set, these wait for changes even without a terminal (Vitest 2 does). */
#define WAITING_SCRIPT "\\b(react-scripts|craco) test|\\bvitest(?!\\S| +(--)?run\\b)"

typedef struct {
    const char *name;
    const char *locks[3];
    const char *inputs, *install_locked, *install_unlocked;
    const char *run_in_all; /* A script's name follows. */
} Manager;

enum { PNPM, YARN, BUN, NPM, BERRY };

/* Where there are several lock files, npm's is the likeliest to be an accident. */
static const Manager managers[] = {
    [PNPM] = {"pnpm",
              {"pnpm-lock.yaml"},
              "pnpm-lock.yaml " PNPM_WORKSPACE " .pnpmfile.*",
              "pnpm install --frozen-lockfile",
              "pnpm install",
              "pnpm --recursive run"},
    /* Yarn 1's own way fails at the first member that lacks the script. */
    [YARN] = {"yarn",
              {"yarn.lock"},
              YARN_INPUTS,
              "yarn install --frozen-lockfile",
              "yarn install --no-lockfile",
              "npm run --workspaces --if-present"},
    [BUN] = {"bun",
             {"bun.lock", "bun.lockb"},
             "bun.lock bun.lockb bunfig.toml",
             "bun install --frozen-lockfile",
             "bun install",
             "bun run --filter '*'"},
    [NPM] = {"npm",
             {"package-lock.json", "npm-shrinkwrap.json"},
             "package-lock.json npm-shrinkwrap.json",
             "npm ci",
             "npm install --no-package-lock",
             "npm run --workspaces --if-present"},
    [BERRY] = {"yarn",
               {"yarn.lock"},
               YARN_INPUTS,
               "yarn install --immutable",
               "yarn install --no-immutable",
               "yarn workspaces foreach --all --topological-dev run"},
};

static const json_t *manifest_part(Place place, const char *key)
{
    return json_object_get(place_json(place, MANIFEST), key);
}

static void add_member_pattern(GPtrArray *patterns, Place root, const char *glob)
{
    if (!glob || *glob == '!' || patterns->len > ENVIRONMENT_ITEMS_MAX)
        return;
    /* Globs that are too many, or are not understood, could stand for any package. */
    char *pattern =
        patterns->len < ENVIRONMENT_ITEMS_MAX
            ? input_normalize(place_format(root, "./%s/" MANIFEST, glob), root.folder, NULL)
            : NULL;
    g_ptr_array_add(patterns, pattern ? pattern : g_strdup(MANIFEST));
}

/* The members of the workspace whose root this is, as Place. Exceptions are not taken out. */
static GArray *find_members(Place root)
{
    g_autoptr(GPtrArray) patterns = string_list_new();
    const json_t *globs = manifest_part(root, "workspaces");
    if (json_is_object(globs))
        globs = json_object_get(globs, "packages");
    for (size_t i = 0; i < json_array_size(globs); i++)
        add_member_pattern(patterns, root, json_string_value(json_array_get(globs, i)));
    const char *packages = *place_captures(root, place_text(root, PNPM_WORKSPACE),
                                           "^packages:(.*(?:\\n(?:[ \\t#-].*)?)*+)");
    for (const char *const *glob =
             place_captures(root, packages, "(?:^[ \\t]*-|[\\[,])[ \\t]*['\"]?([^'\"\\s,\\]]+)");
         *glob; glob++)
        add_member_pattern(patterns, root, *glob);

    GArray *members = g_array_new(FALSE, FALSE, sizeof(Place));
    if (!patterns->len)
        return members;
    for (const char *const *name = place_list(root, "/package\\.json$"); *name; name++) {
        const char *path = place_path(root, *name);
        guint i = 0;
        while (i < patterns->len && !input_covers(patterns->pdata[i], path))
            i++;
        Place member = place_of(root, path);
        if (i < patterns->len)
            g_array_append_val(members, member);
    }
    return members;
}

static bool has_member(Place root, Place place)
{
    g_autoptr(GArray) members = find_members(root);
    for (guint i = 0; i < members->len; i++)
        if (place_is(g_array_index(members, Place, i), place))
            return true;
    return false;
}

/* Where the package in `place` is installed from. */
static Place find_root(Place place)
{
    for (Place above = place; place_go_up(&above);)
        if (place_first(above, STRV(MANIFEST, PNPM_WORKSPACE)) && has_member(above, place))
            return above;
    return place;
}

/* The version of that manager that `packageManager` asks for, or NULL. */
static const char *pinned_version(Place root, const char *name)
{
    return *place_captures(root, json_string_value(manifest_part(root, "packageManager")),
                           place_format(root, "\\A%s@(\\d[\\w.-]{0,30})", name));
}

static const Manager *find_manager(Place root)
{
    const Manager *found = NULL;
    for (int i = PNPM; i <= NPM && !found; i++)
        if (pinned_version(root, managers[i].name))
            found = &managers[i];
    for (int i = PNPM; i <= NPM && !found; i++)
        if (place_first(root, managers[i].locks))
            found = &managers[i];
    if (!found)
        return &managers[place_has(root, PNPM_WORKSPACE) ? PNPM : NPM];
    bool is_berry = text_has(pinned_version(root, "yarn"), "^(?![01]\\.)") ||
                    place_has(root, ".yarnrc.yml") || place_says(root, "yarn.lock", "^__metadata:");
    return found == &managers[YARN] && is_berry ? &managers[BERRY] : found;
}

static bool has_install_script(Place package)
{
    for (const char *const *name =
             STRV("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare",
                  "postprepare", "pnpm:devPreinstall");
         *name; name++) {
        const char *script = json_get_string(manifest_part(package, "scripts"), *name);
        if (script && *script && !text_has(script, HARMLESS_SCRIPT))
            return true;
    }
    return place_has(package, "binding.gyp");
}

/* An archive or a patch is one more input. A folder is copied, or its programs are linked. */
static void add_local_files(Plan *plan, Place package, const char *name)
{
    const char *text = place_text(package, name);
    for (const char *const *path =
             place_captures(package, text, "[\\s\"'@](?:file|link|portal):([^\"'\\s]+)");
         *path; path++)
        if (place_has(package, *path))
            plan_input_path(plan, package, *path);
        else
            plan->needs_tree = true;
    for (const char *const *path =
             place_captures(package, text, "[\\s\"'#]([\\w./@+-]+\\.patch)\\b");
         *path; path++)
        if (place_has(package, *path) && !text_has(*path, "(^|/)(patches|\\.yarn)/"))
            plan_input_path(plan, package, *path);
}

static bool has_bare_path_dependency(Place package)
{
    for (const char *const *kind = STRV("dependencies", "devDependencies", "optionalDependencies");
         *kind; kind++) {
        const char *name;
        json_t *wanted;
        json_object_foreach ((json_t *)manifest_part(package, *kind), name, wanted)
            if (text_has(json_string_value(wanted), "\\A(\\.|/|~/|[^:]*\\.(tgz|tar\\.gz)\\z)"))
                return true;
    }
    return false;
}

static void add_package_inputs(Plan *plan, Place package)
{
    add_local_files(plan, package, MANIFEST);
    plan->needs_tree |= has_install_script(package) || has_bare_path_dependency(package) ||
                        place_any_may_say(package, STRV(MANIFEST), "\"injected\"\\s*:\\s*true");
}

/* A member's program is linked only if its file is there. */
static void add_program_inputs(Plan *plan, Place member)
{
    json_t *programs = (json_t *)manifest_part(member, "bin"), *file;
    const char *name;
    if (json_is_string(programs) && place_has(member, json_string_value(programs)))
        plan_input_path(plan, member, json_string_value(programs));
    json_object_foreach (programs, name, file)
        if (json_is_string(file) && place_has(member, json_string_value(file)))
            plan_input_path(plan, member, json_string_value(file));
    plan->needs_tree |= json_get_string(manifest_part(member, "directories"), "bin") != NULL;
}

static void add_settings_inputs(Plan *plan, Place root)
{
    add_local_files(plan, root, PNPM_WORKSPACE);
    /* These name files of their own, or are programs that may read any. */
    plan->needs_tree |=
        place_any_may_say(
            root, STRV(".npmrc", PNPM_WORKSPACE, ".yarnrc", ".yarnrc.yml"),
            "(?i)^[ \\t-]*(inject-?workspace-?packages|ca-?file|httpsCaFilePath|"
            "pnpmfile|yarn-offline-mirror)\\b|"
            "^[ \\t-]*(yarn-?path|path|cacheFolder)[: ]++(?![\"']?(\\./)?\\.yarn/)") ||
        place_any_may_say(root, STRV(".pnpmfile.cjs", ".pnpmfile.mjs"), "\\b(require|import)\\b");
}

void node_inputs(Plan *plan, Place place)
{
    if (!place_find_up(&place, MANIFEST) && !place_has(place, PNPM_WORKSPACE))
        plan->needs_tree = true;
    Place root = find_root(place);
    plan_inputs(plan, NODE_INPUTS);
    plan_inputs(plan, find_manager(root)->inputs);
    /* The command may be that of another manager than the project's. */
    for (int i = PNPM; i <= NPM; i++)
        if (place_first(root, managers[i].locks))
            plan_inputs(plan, managers[i].inputs);
    add_settings_inputs(plan, root);
    add_package_inputs(plan, root);
    g_autoptr(GArray) members = find_members(root);
    for (guint i = 0; i < members->len; i++) {
        add_package_inputs(plan, g_array_index(members, Place, i));
        add_program_inputs(plan, g_array_index(members, Place, i));
    }
}

/* A newer pnpm refuses an older lock file, and since 11 a dependency whose install script
 * `allowBuilds` does not judge. NULL is for the newest. */
static const char *fitting_pnpm(Place root)
{
    static const struct {
        const char *format, *version;
    } fits[] = {{"5", "7"}, {"6", "8"}, {"9", "10"}};
    if (place_says(root, PNPM_WORKSPACE, "^allowBuilds:"))
        return NULL;
    const char *format = *place_captures(root, place_text(root, "pnpm-lock.yaml"),
                                         "\\AlockfileVersion: *['\"]?(\\d+)");
    for (size_t i = 0; i < G_N_ELEMENTS(fits); i++)
        if (g_strcmp0(format, fits[i].format) == 0)
            return fits[i].version;
    return NULL;
}

/* A global install goes to the sandbox's home, which is first on its PATH. */
static void provide_manager(Plan *plan, Place root, const Manager *manager)
{
    const char *version = pinned_version(root, manager->name);
    if (!version && manager == &managers[PNPM])
        version = fitting_pnpm(root);
    bool brings_own = place_says(root, ".yarnrc.yml", "^yarnPath:");
    if (manager == &managers[BERRY] && !brings_own)
        plan_setup(plan, plan->start,
                   place_format(root, "npm install --global @yarnpkg/cli-dist@%s",
                                version ? version : "4"),
                   "the project needs a newer yarn than yarn 1, and does not hold one");
    else if (manager != &managers[NPM] && !place_has_program(root, manager->name))
        plan_setup(plan, plan->start,
                   place_format(root, "npm install --global %s%s", manager->name,
                                version && !brings_own ? place_format(root, "@%s", version) : ""),
                   place_format(root, "%s is not installed", manager->name));
}

static void propose_setup(Plan *plan, Place root, const Manager *manager)
{
    const char *lock = place_first(root, manager->locks);
    provide_manager(plan, root, manager);
    if (lock)
        plan_setup(plan, root, manager->install_locked,
                   place_format(root, "installs what %s pins", lock));
    else
        plan_setup(plan, root, manager->install_unlocked,
                   "installs what " MANIFEST " lists, as there is no lock file");
    node_inputs(plan, root);
}

static const char *find_script(Place package, const char *name)
{
    return json_get_string(manifest_part(package, "scripts"), name);
}

/* Not what `npm init` writes, nor what else stands in for a script and proves nothing. */
static bool is_real(const char *script)
{
    return script &&
           !text_has(script, "\\A\\s*+(echo [^&|;]*+(&&|;)?\\s*+)?(exit \\d|true)?\\s*+\\z");
}

static void check_package(Plan *plan, Place package, const Manager *manager, const char *name)
{
    bool is_short = g_str_equal(name, "test") && manager != &managers[BUN];
    bool waits = text_has(find_script(package, name), WAITING_SCRIPT);
    plan_check(plan, package,
               place_format(package, "%s%s %s%s", waits ? "CI=true " : "", manager->name,
                            is_short ? "" : "run ", name),
               place_format(package, "%s has a %s script", place_path(package, MANIFEST), name));
}

static void check_members(Plan *plan, Place root, const Manager *manager, const char *name)
{
    g_autoptr(GArray) members = find_members(root);
    guint real = 0, all = 0;
    bool waits = false;
    for (guint i = 0; i < members->len; i++) {
        const char *script = find_script(g_array_index(members, Place, i), name);
        all += script != NULL;
        real += is_real(script);
        waits |= text_has(script, WAITING_SCRIPT);
    }
    if (real && real == all && !find_script(root, name)) {
        plan_check(
            plan, root,
            place_format(root, "%s%s %s", waits ? "CI=true " : "", manager->run_in_all, name),
            place_format(root, "packages of the workspace have a %s script", name));
        return;
    }
    /* One command for all would run the placeholders too, which fail. */
    for (guint i = 0; i < members->len; i++)
        if (is_real(find_script(g_array_index(members, Place, i), name)))
            check_package(plan, g_array_index(members, Place, i), manager, name);
}

void node_propose(Plan *plan, Place place)
{
    if (!place_first(place, STRV(MANIFEST, PNPM_WORKSPACE)))
        return;
    Place root = find_root(place);
    const Manager *manager = find_manager(root);
    propose_setup(plan, root, manager);
    for (const char *const *name = STRV("build", "typecheck", "type-check", "check-types", "test");
         *name; name++)
        if (is_real(find_script(place, *name)))
            check_package(plan, place, manager, *name);
        else
            check_members(plan, place, manager, *name);
}

bool node_serve(Plan *plan, Place place)
{
    const char *const *name = STRV("dev", "start", "serve", "develop", "preview");
    while (*name && !is_real(find_script(place, *name)))
        name++;
    if (!*name)
        return false;
    Place root = find_root(place);
    const Manager *manager = find_manager(root);
    propose_setup(plan, root, manager);
    plan_check(plan, place, place_format(place, "%s run %s", manager->name, *name),
               place_format(place, "%s has a %s script", place_path(place, MANIFEST), *name));
    return true;
}
