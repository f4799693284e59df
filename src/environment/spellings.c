#include "environment/spellings.h"

#include "environment/detect.h"
#include "environment/ecosystems.h"

#define WORD "[\\w.][\\w./-]*"
#define FLAGS(names) "( (" names "))*"
#define NODE_FLAGS                                                                                 \
    FLAGS("--(frozen-lockfile|no-frozen-lockfile|pure-lockfile|immutable|no-immutable|no-audit|"   \
          "no-fund|no-progress|no-package-lock|no-lockfile|no-optional|ignore-scripts|"            \
          "ignore-engines|legacy-peer-deps|force|prefer-offline|non-interactive|silent|quiet|"     \
          "prod|production|recursive|workspaces|include-workspace-root|"                           \
          "(include|omit|loglevel|audit|fund|progress)=\\w+)|-r")
/* A name in a registry. With a slash, or a dot before a letter, it could be a file. */
#define PYTHON_PACKAGE "[A-Za-z][\\w-]*(==[\\d.]+)?"
#define PIP "((\\.?venv/bin/)?(pip3?|python[\\d.]* -m pip)|uv pip)"
#define UV_FLAGS                                                                                   \
    FLAGS("--(frozen|locked|dev|no-dev|all-extras|all-groups|all-packages|quiet|"                  \
          "(extra|group)[ =][\\w-]+)|-q")
#define POETRY_FLAGS                                                                               \
    FLAGS("--(no-interaction|no-ansi|sync|all-extras|all-groups|"                                  \
          "(with|without|only|extras)[ =][\\w,-]+)|-n")
#define COMPOSER_FLAGS                                                                             \
    FLAGS("--(no-interaction|no-progress|no-dev|prefer-dist|no-scripts|no-autoloader|quiet)|"      \
          "-[nq]")
#define MAVEN_FLAGS FLAGS("-B|-q|-ntp|-fn|--batch-mode|--quiet|--fail-never")
/* Each can point an installer at another file. */
#define INSTALLER_VARIABLE                                                                         \
    "(?i)^(npm_config_|pnpm_|yarn_|node_options|pip_|uv_|poetry_|goflags|gowork|bundle_|composer|" \
    "maven_|path=|env=)"

static void no_inputs(Plan *plan, Place place)
{
}

/* Unless the lock is taken as it is, uv builds a project to learn what is dynamic in it. */
static void uv_resolving_inputs(Plan *plan, Place place)
{
    Place top = {place.reading, ""};
    uv_inputs(plan, place);
    plan->needs_tree |=
        place_any_may_say(top, place_list(top, "(^|/)pyproject\\.toml$"), "^dynamic");
}

/* --no-install-project still installs the other members. */
static void uv_lone_inputs(Plan *plan, Place place)
{
    Place top = {place.reading, ""};
    uv_resolving_inputs(plan, place);
    plan->needs_tree |=
        place_any_may_say(top, place_list(top, "(^|/)pyproject\\.toml$"), "\\bworkspace\\b");
}

/* uv installs the project itself only if that says how it is built. */
static void uv_plain_inputs(Plan *plan, Place place)
{
    uv_lone_inputs(plan, place);
    place_find_up(&place, "pyproject.toml");
    plan->needs_tree |= place_says(place, "pyproject.toml", "build-system|^package *= *true");
}

static void poetry_plain_inputs(Plan *plan, Place place)
{
    poetry_inputs(plan, place);
    plan->needs_tree |= !place_says(place, "pyproject.toml", "^package-mode *= *false");
}

/* A class map is made from the sources, and scripts and plugins may read them. */
static void composer_plain_inputs(Plan *plan, Place place)
{
    composer_inputs(plan, place);
    plan->needs_tree |= place_says(place, "composer.json",
                                   "\"(classmap|(pre|post)-[\\w-]+|allow-plugins|"
                                   "optimize-autoloader|classmap-authoritative)\"");
}

/* With vendored modules, go compares go.mod with that folder. */
static void go_plain_inputs(Plan *plan, Place place)
{
    go_inputs(plan, place);
    plan_inputs(plan, "**/vendor/modules.txt");
}

/* The first that matches the whole of a command counts. `cargo fetch` is not here, because it
 * refuses to work without sources. */
static const struct {
    const char *form;
    Proposer *add_inputs;
} spellings[] = {
    {"(npm (ci|clean-install|install|i)|(pnpm|bun) (install|i)|yarn( install)?)" NODE_FLAGS,
     node_inputs},
    {"npm (install|i) (-g|--global)( (@[\\w-]+/)?\\w[\\w-]*(@[\\w.-]+(?<!tgz|gz))?)+", no_inputs},
    {"python[\\d.]* -m venv \\.?venv|\\. \\.?venv/bin/activate", pip_inputs},
    {PIP " install" FLAGS("-[qU]|--(quiet|upgrade|user|no-cache-dir|no-deps|require-hashes)|"
                          "(-[rc] ?|--requirement[ =]|--constraint[ =])" WORD "|" PYTHON_PACKAGE),
     pip_inputs},
    {"(?=.* --frozen)uv sync" UV_FLAGS " --no-install-workspace" UV_FLAGS, uv_inputs},
    {"uv sync" UV_FLAGS " --no-install-workspace" UV_FLAGS, uv_resolving_inputs},
    {"uv sync" UV_FLAGS " --no-install-project" UV_FLAGS, uv_lone_inputs},
    {"uv sync" UV_FLAGS, uv_plain_inputs},
    {"uv venv", pip_inputs},
    {"poetry install" POETRY_FLAGS " --no-root" POETRY_FLAGS, poetry_inputs},
    {"poetry install" POETRY_FLAGS, poetry_plain_inputs},
    {"go mod (download( -x)?|verify)", go_plain_inputs},
    {"(mvn|\\./mvnw|sh mvnw)" MAVEN_FLAGS " dependency:(go-offline|resolve)" MAVEN_FLAGS,
     maven_inputs},
    {"bundle config set (--global |--local )?path [\\w~./-]+", no_inputs},
    {"bundle( install)?" FLAGS("--quiet|(--jobs|--retry|-j)[ =]?\\d+"), bundler_inputs},
    {"(?=.* --no-scripts)(?=.* --no-autoloader)composer install" COMPOSER_FLAGS, composer_inputs},
    {"composer install" COMPOSER_FLAGS, composer_plain_inputs},
    {"dotnet restore" FLAGS("--locked-mode|" WORD "\\.(slnx?|\\w+proj)"), dotnet_inputs},
};

static void add_pip_files(Plan *plan, Place place, const char *command)
{
    for (const char *const *file = place_captures(
             place, command, " (?:-[rc] ?|--requirement[ =]|--constraint[ =])(\\S+)");
         *file; file++) {
        /* uv also takes a project's manifest here. */
        plan->needs_tree |= !text_has(*file, "\\.(txt|in|lock)$");
        pip_file_inputs(plan, place, *file);
    }
    if (g_str_has_prefix(command, "uv "))
        plan_inputs(plan, "pyproject.toml uv.toml");
}

/* Takes one simple command, which may move `*place`. */
static bool recognize(Plan *plan, Place *place, const char *command)
{
    const char *folder = *place_captures(*place, command, "^cd (" WORD ")$");
    if (folder) {
        place->folder = place_path(*place, folder);
        return place->folder != NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (!text_has(command, place_format(*place, "^(?:%s)$", spellings[i].form)))
            continue;
        spellings[i].add_inputs(plan, *place);
        if (spellings[i].add_inputs == pip_inputs)
            add_pip_files(plan, *place, command);
        return true;
    }
    return false;
}

/* A folder with no input in it is not there for the setup to start in, or to enter. */
static bool is_there(const Plan *plan, Place place)
{
    g_autoptr(json_t) environment = json_pack("{so}", "inputs", plan_input_list(plan));
    for (const char *const *name = place_list(place, ""); *name; name++)
        if (environment_takes_input(environment, place_path(place, *name)))
            return true;
    return false;
}

static bool recognize_script(Plan *plan, const char *script)
{
    Place place = plan->start;
    g_auto(GStrv) commands = g_regex_split_simple("&&|;|\\n", script, G_REGEX_RAW, 0);
    for (char **command = commands; *command; command++) {
        g_auto(GStrv) words = g_regex_split_simple("[ \\t]+", g_strstrip(*command), G_REGEX_RAW, 0);
        g_autofree char *tidy = g_strjoinv(" ", words);
        if (*tidy && !recognize(plan, &place, tidy))
            return false;
    }
    return place_is(place, plan->start) || is_there(plan, place);
}

/* Somebody may keep the setup that was proposed, and choose other checks. */
static json_t *inputs_if_proposed(Place start, const json_t *setup)
{
    g_autoptr(json_t) proposed = detect_environment(start, start);
    return json_equal(json_object_get(proposed, "setup"), setup)
               ? json_incref(json_object_get(proposed, "inputs"))
               : json_array();
}

json_t *spellings_inputs(Reading *reading, const json_t *environment)
{
    const json_t *setup = json_object_get(environment, "setup");
    const json_t *variables = json_object_get(environment, "variables");
    g_auto(Plan) plan = plan_new((Place){reading, json_get_string(environment, "folder")});
    for (size_t i = 0; i < json_array_size(variables); i++)
        if (text_has(json_string_value(json_array_get(variables, i)), INSTALLER_VARIABLE))
            return json_array();
    for (size_t i = 0; i < json_array_size(setup); i++)
        if (!recognize_script(&plan, json_string_value(json_array_get(setup, i))))
            return inputs_if_proposed(plan.start, setup);
    return json_array_size(setup) ? plan_input_list(&plan) : json_array();
}
