#include "environment/app.h"

#include "environment/ecosystems.h"

#define PORT(usual) "${PORT:-" #usual "}"
#define SERVE_FILES "python3 -m http.server " PORT(8000)
#define SOURCES_SAMPLED 40
/* Where a repository that has several parts keeps the one that people look at. */
#define CHILD "(?i)^((apps|packages)/)?(app|client|frontend|site|ui|web|webapp|website|www)/[^/]+$"

typedef struct {
    const char *file, *content; /* Regular expressions. The second may be NULL. */
    Proposer *install;
    /* {python} is the project's own. {file}, {module} and {folder} are those of the file. */
    const char *command;
    const char *what;
} Kind;

/* These come before package.json, which in such a project only builds the assets. */
static const Kind frameworks[] = {
    {"^manage\\.py$", NULL, python_propose, "{python} manage.py runserver " PORT(8000), "Django"},
    {"^bin/rails$", NULL, bundler_propose, "bundle exec rails server -p " PORT(3000), "Rails"},
    {"^artisan$", NULL, composer_propose,
     "composer dump-autoload && php artisan serve --port " PORT(8000), "Laravel"},
    {0},
};

static const Kind others[] = {
    {"^(app/)?(main|app|server|api)\\.py$", "^app\\b.*= *FastAPI\\(", python_propose,
     "{python} -m uvicorn {module}:app --reload --port " PORT(8000), "FastAPI"},
    {"^(app|main|server|wsgi|app/__init__)\\.py$", "\\bFlask\\(", python_propose,
     "{python} -m flask --app {file} run --reload --port " PORT(5000), "Flask"},
    {"^(streamlit_app|app|main)\\.py$", "^import streamlit", python_propose,
     "{python} -m streamlit run {file} --server.headless true --server.port " PORT(8501),
     "Streamlit"},
    {"^mkdocs\\.yml$", NULL, python_propose, "{python} -m mkdocs serve -a localhost:" PORT(8000),
     "MkDocs"},
    {"^config\\.ru$", NULL, bundler_propose, "bundle exec rackup -p " PORT(9292), "Rack"},
    {"^hugo\\.(toml|yaml)$", NULL, NULL, "hugo server --port " PORT(1313), "Hugo"},
    {"^(cmd/[\\w-]+/)?main\\.go$", "\\bListenAndServe\\(|gin-gonic|labstack/echo|gofiber",
     go_propose, "go run {folder}", "a Go server"},
    {"^Cargo\\.toml$", "^(axum|actix-web|rocket|warp|poem)\\b", NULL, "cargo run", "a Rust server"},
    {"^(public/)?index\\.php$", NULL, NULL, "php -S localhost:" PORT(8000) " -t {folder}", "PHP"},
    {"^index\\.html$", NULL, NULL, SERVE_FILES, "a static site"},
    {0},
};

static const Kind last_resorts[] = {
    {"^(public|static|site|www|docs|src)/index\\.html$", NULL, NULL,
     SERVE_FILES " --directory {folder}", "a static site"},
    {0},
};

static const char *find_file(const Kind *kind, Place place)
{
    const char *const *files = place_list(place, kind->file);
    for (size_t i = 0; i < SOURCES_SAMPLED && files[i]; i++)
        if (!kind->content || place_says(place, files[i], kind->content))
            return files[i];
    return NULL;
}

/* The patterns above let through no name that would need quoting. */
static void add_kind(Plan *plan, Place place, const Kind *kind, const char *file)
{
    if (kind->install)
        kind->install(plan, place);
    json_array_clear(plan->checks);
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofree char *module = g_strdelimit(g_strndup(file, strcspn(file, ".")), "/", '.');
    g_autoptr(GString) command = g_string_new(kind->command);
    g_string_replace(command, "{python}", python_command(place), 0);
    g_string_replace(command, "{file}", file, 0);
    g_string_replace(command, "{module}", module, 0);
    g_string_replace(command, "{folder}",
                     strchr(file, '/') ? place_format(place, "./%s", folder) : ".", 0);
    plan_check(plan, place, command->str,
               place_format(place, "%s suggests %s", place_path(place, file), kind->what));
}

static bool try_kinds(Plan *plan, Place place, const Kind *kind)
{
    for (; kind->file; kind++) {
        const char *file = find_file(kind, place);
        if (file) {
            add_kind(plan, place, kind, file);
            return true;
        }
    }
    return false;
}

static bool try_place(Plan *plan, Place place)
{
    return try_kinds(plan, place, frameworks) || node_serve(plan, place) ||
           try_kinds(plan, place, others);
}

static bool try_children(Plan *plan, Place parent)
{
    Place last = parent;
    for (const char *const *name = place_list(parent, CHILD); *name; name++) {
        Place child = place_of(parent, place_path(parent, *name));
        if (!place_is(child, last) && try_place(plan, child))
            return true;
        last = child;
    }
    return false;
}

json_t *app_detect(const ProjectFiles *files, GError **error)
{
    g_autoptr(Reading) reading = reading_new(files);
    Place place = {reading, files->folder};
    /* The command is kept as the plan's one check. */
    g_auto(Plan) plan = plan_new(place);
    while (!try_place(&plan, place) && !try_children(&plan, place) &&
           !try_kinds(&plan, place, last_resorts))
        if (!place_go_up(&place)) {
            fail(error, ERROR_NOT_FOUND, "nothing in the draft says how its app is started");
            return NULL;
        }
    const char *command = json_string_value(json_array_get(plan.checks, 0));
    return json_pack("{ss sO sO}", "command", command, "reason",
                     json_object_get(plan.reasons, command), "setup", plan.setup);
}
