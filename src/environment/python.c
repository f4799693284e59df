/* uv, Poetry, pip, and tests with no manifest at all. */
#include "environment/ecosystems.h"

#define PYPROJECT "pyproject.toml"
#define VENV_PYTHON ".venv/bin/python"
#define TEST_FILE "(test_[^/]*|[^/]*_test|tests)\\.py$"
#define TEST_GROUPS "test|tests|testing|dev"
#define LOCAL_SOURCE                                                                               \
    "[{,][ \\t]*(path|file)[ \\t]*=|^path[ \\t]*=[ \\t]*\"(?![^\"]*\\.py\")|file:|find-links"
#define LOCAL_REQUIREMENT                                                                          \
    "^[ \\t]*((-e|--editable)(?!.*://)|-f|--find-links|[./~$]|"                                    \
    "\\w[\\w.-]*(/|\\.(whl|zip|tar\\.gz)))|file:|@ *\\."
#define TESTS_SAMPLED 20

/* The lines of a table of pyproject.toml, or NULL. */
static const char *toml_table(Place place, const char *name)
{
    return *place_captures(place, place_text(place, PYPROJECT),
                           place_format(place, "^\\[%s\\].*((?:\\n(?!\\[).*)*+)", name));
}

static bool has_manifest(Place place)
{
    return place_says(place, PYPROJECT, "^\\[(project|build-system)\\]") ||
           place_has(place, "setup.py");
}

/* The keys of that table that are for tests, each with `before` in front. */
static const char *test_groups(Place place, const char *table, const char *before)
{
    const char *text = "";
    for (const char *const *name = STRV("test", "tests", "testing", "dev"); *name; name++)
        if (text_has(toml_table(place, table), place_format(place, "^%s[ \\t]*=", *name)))
            text = place_format(place, "%s%s%s", text, before, *name);
    return text;
}

static bool uses_pytest(Place place)
{
    if (*place_list(place, "(^|/)conftest\\.py$|^pytest\\.ini$") ||
        place_any_says(place, STRV(PYPROJECT, "setup.cfg", "setup.py", "tox.ini"),
                       "\\bpytest\\b") ||
        place_any_says(place, place_list(place, "^[^/]*requirements[^/]*(/[^/]*)?\\.txt$"),
                       "^pytest\\b"))
        return true;
    /* unittest would pass over a test that is a plain function. */
    const char *const *tests = place_list(place, "(^|/)" TEST_FILE);
    for (int i = 0; tests[i] && i < TESTS_SAMPLED; i++)
        if (place_says(place, tests[i],
                       "^(import pytest|from pytest|(async )?def test|class Test\\w*:)"))
            return true;
    return false;
}

/* unittest looks only in packages, and only for test*.py. */
static const char *unittest_arguments(Place place)
{
    const char *first = *place_list(place, "(^|/)test[^/]*\\.py$");
    const char *pattern = first ? "" : " -p '*_test.py'";
    const char *usual = *place_list(place, "^tests?/" TEST_FILE);
    const char *test = usual ? usual : first ? first : *place_list(place, "(^|/)" TEST_FILE);
    Place top = place_of(place, place_path(place, test));
    while (!place_is(top, place) && place_has(top, "__init__.py"))
        place_go_up(&top);
    if (place_is(top, place) || (!usual && *place_list(place, "^" TEST_FILE)))
        return first ? "" : place_format(place, " discover%s", pattern);
    return place_format(place, " discover -s %s%s", place_quote(place, place_way(place, top)),
                        pattern);
}

static void check_tests(Plan *plan, Place place, const char *python)
{
    if (!*place_list(place, "(^|/)" TEST_FILE))
        return;
    if (uses_pytest(place))
        plan_check(plan, place, place_format(place, "%s -m pytest", python),
                   "the tests are written or set up for pytest");
    else if (place_has(place, "manage.py"))
        plan_check(plan, place, place_format(place, "%s manage.py test", python),
                   "manage.py runs a Django project's tests");
    else
        plan_check(plan, place,
                   place_format(place, "%s -m unittest%s", python, unittest_arguments(place)),
                   "there are test files, and nothing asks for pytest");
}

static void provide(Plan *plan, const char *program)
{
    if (!place_has_program(plan->start, program))
        plan_setup(plan, plan->start,
                   place_format(plan->start, "python3 -m pip install --user %s", program),
                   place_format(plan->start, "%s is not installed", program));
}

static Place find_uv_root(Place place)
{
    for (Place above = place; !place_has(place, "uv.lock") && place_go_up(&above);)
        if (place_says(above, PYPROJECT, "^\\[tool\\.uv\\.workspace\\]"))
            return above;
    return place;
}

void uv_inputs(Plan *plan, Place place)
{
    plan->needs_tree |= !place_find_up(&place, PYPROJECT);
    Place root = find_uv_root(place);
    plan_inputs(plan, PYPROJECT " uv.lock uv.toml .python-version");
    plan->needs_tree |=
        place_any_may_say(root, place_list(root, "(^|/)(pyproject|uv)\\.toml$"), LOCAL_SOURCE);
}

static void propose_uv(Plan *plan, Place place)
{
    Place root = find_uv_root(place);
    bool is_locked = place_has(root, "uv.lock");
    provide(plan, "uv");
    /* To compare the lock with a dynamic version takes the sources, so the check does that. */
    plan_setup(plan, place,
               place_format(place, "uv sync%s --no-install-workspace%s%s%s",
                            is_locked ? " --frozen" : "",
                            toml_table(place, "tool\\.uv\\.workspace") ? " --all-packages" : "",
                            test_groups(place, "project\\.optional-dependencies", " --extra "),
                            test_groups(place, "dependency-groups", " --group ")),
               is_locked ? "installs what uv.lock pins, but not the project itself"
                         : "installs what " PYPROJECT " lists, but not the project itself");
    uv_inputs(plan, place);
    bool lacks_pytest = uses_pytest(place) && !place_says(place, PYPROJECT, "[\"']pytest\\b") &&
                        !place_says(root, PYPROJECT, "[\"']pytest\\b");
    check_tests(plan, place,
                place_format(place, "uv run%s%s%s python", is_locked ? " --locked" : "",
                             toml_table(place, "tool\\.uv\\.workspace") ? " --all-packages" : "",
                             lacks_pytest ? " --with pytest" : ""));
}

void poetry_inputs(Plan *plan, Place place)
{
    plan->needs_tree |= !place_find_up(&place, PYPROJECT);
    plan_inputs(plan, PYPROJECT " poetry.lock poetry.toml .python-version");
    plan->needs_tree |= place_any_may_say(place, STRV(PYPROJECT), LOCAL_SOURCE);
}

static void propose_poetry(Plan *plan, Place place)
{
    provide(plan, "poetry");
    plan_setup(plan, place,
               place_format(place, "poetry install --no-root%s",
                            test_groups(place, "project\\.optional-dependencies", " --extras ")),
               "installs Poetry's dependencies, but not the project itself");
    poetry_inputs(plan, place);
    if (*place_list(place, "^src/.*\\.py$") &&
        !place_says(place, PYPROJECT, "^package-mode *= *false"))
        plan_check(plan, place, "poetry install --only-root",
                   "the package is in src, so it must be installed to be imported");
    check_tests(plan, place, "poetry run python");
}

void pip_inputs(Plan *plan, Place place)
{
    plan_inputs(plan, ".python-version");
}

static void add_requirements(Plan *plan, Place place, const char *name, GHashTable *seen)
{
    const char *text = place_text(place, name), *path = place_path(place, name);
    if (!text || text_has(text, LOCAL_REQUIREMENT) ||
        g_hash_table_size(seen) > ENVIRONMENT_ITEMS_MAX) {
        plan->needs_tree = true;
        return;
    }
    if (!g_hash_table_add(seen, g_strdup(path)))
        return;
    plan_input_path(plan, place, name);
    for (const char *const *other = place_captures(
             place, text, "^[ \\t]*(?:-[rc]|--requirement|--constraint)[ \\t=]*(\\S+)");
         *other; other++)
        add_requirements(plan, place_of(place, path), *other, seen);
}

void pip_file_inputs(Plan *plan, Place place, const char *name)
{
    g_autoptr(GHashTable) seen = string_set_new();
    add_requirements(plan, place, name, seen);
}

static const char *const *find_requirements(Place place)
{
    return place_list(place, "^(requirements([-_./](" TEST_GROUPS "|base))?|(" TEST_GROUPS
                             ")[-_]requirements|tests?/requirements)\\.txt$");
}

static void propose_pip(Plan *plan, Place place)
{
    const char *const *files = find_requirements(place);
    const char *wanted = "";
    for (const char *const *file = files; *file; file++) {
        wanted = place_format(place, "%s -r %s", wanted, *file);
        pip_file_inputs(plan, place, *file);
    }
    /* With requirements files, a package beside its tests is imported from where it is. */
    if (has_manifest(place) && (!*files || *place_list(place, "^src/.*\\.py$") ||
                                text_has(toml_table(place, "project"), "^dependencies"))) {
        const char *extras = test_groups(place, "project\\.optional-dependencies", ",");
        wanted = place_format(place, "%s -e %s", wanted,
                              *extras ? place_format(place, "'.[%s]'", extras + 1) : ".");
        plan->needs_tree = true;
    }
    if (uses_pytest(place) && !place_any_says(place, files, "^pytest\\b"))
        wanted = place_format(place, "%s pytest", wanted);
    if (*wanted) {
        plan_setup(plan, place,
                   place_format(place, "python3 -m venv .venv && .venv/bin/pip install%s", wanted),
                   "installs what the tests need in a virtual environment");
        pip_inputs(plan, place);
    }
    check_tests(plan, place, *wanted ? VENV_PYTHON : "python3");
}

/* A folder of tests, or a package, is part of the project above it. */
static bool has_loose_tests(Place place)
{
    return !text_has(place.folder, "(^|/)tests?(/|$)") &&
           !(*place.folder && place_has(place, "__init__.py")) &&
           (*place_list(place, "^(tests?/)?" TEST_FILE) || place_has(place, "manage.py"));
}

/* pip cannot install a project's dependencies without its sources, and uv can. */
static bool suits_uv(Place place)
{
    const char *project = toml_table(place, "project");
    return project && !text_has(project, "^dynamic") && !*find_requirements(place) &&
           (place_has_program(place, "uv") || place_says(place, PYPROJECT, "^\\[tool\\.uv"));
}

static bool uses_poetry(Place place)
{
    return place_has(place, "poetry.lock") || place_says(place, PYPROJECT, "^\\[tool\\.poetry");
}

static bool uses_uv(Place place)
{
    bool is_locked = place_has(place, PYPROJECT) && place_has(find_uv_root(place), "uv.lock");
    return is_locked || (!uses_poetry(place) && suits_uv(place));
}

/* A setup that a person has written may have made no virtual environment. */
const char *python_command(Place place)
{
    return uses_uv(place)       ? "uv run python"
           : uses_poetry(place) ? "poetry run python"
                                : "PATH=$PWD/.venv/bin:$PATH python3";
}

void python_propose(Plan *plan, Place place)
{
    bool is_in_tests = text_has(place.folder, "(^|/)tests?$");
    if (uses_uv(place))
        propose_uv(plan, place);
    else if (uses_poetry(place))
        propose_poetry(plan, place);
    else if (has_manifest(place) || (*find_requirements(place) && !is_in_tests) ||
             has_loose_tests(place))
        propose_pip(plan, place);
}
