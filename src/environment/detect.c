#include "environment/detect.h"

#include "environment/ecosystems.h"
#include "environment/members.h"

#define CHILDREN_MAX 30
/* A project in one of these is not what the repository is for. */
#define ASIDE                                                                                      \
    "(?i)^([._].*|docs?|website|examples?|samples?|demos?|templates?|bench(mark)?(e?s)?|fuzz|"     \
    "tests?|testdata|fixtures|e2e|scripts|tools|contrib|vendor|deps|extern(al)?|subprojects|"      \
    "(third|3rd)[-_]?party)$"
#define CHILD_MANIFEST                                                                             \
    "^[^/]+/(package\\.json|pyproject\\.toml|requirements\\.txt|Cargo\\.toml|go\\.mod|pom\\.xml|"  \
    "settings\\.gradle(\\.kts)?|Gemfile|composer\\.json|[^/]*\\.slnx?)$"

typedef struct {
    Proposer *propose;
    const char *in_makefile; /* How a Makefile that wraps it reads. */
} Ecosystem;

/* Cargo is first, since its setup copies the folder, which others fill. */
static const Ecosystem ecosystems[] = {
    {cargo_propose, "(?i)\\bcargo\\b"},
    {node_propose, "\\b(p?np[mx]|yarn|bun|node|node_modules)\\b"},
    {python_propose, "(?i)\\b(pytest|unittest|tox|nox|uv|poetry|manage\\.py)\\b"},
    {go_propose, "(?i)\\bgo(cmd)?[)}]? test|gotest"},
    {maven_propose, "(?i)\\bmvnw?\\b"},
    {gradle_propose, "(?i)\\bgradlew?\\b"},
    {bundler_propose, "\\b(bundle|rake|rspec)\\b"},
    {composer_propose, "\\b(composer|phpunit)\\b"},
    {dotnet_propose, "\\bdotnet\\b"},
    /* These do a Makefile's own job, so any beside them is a wrapper or a second way. */
    {meson_propose, ""},
    {cmake_propose, ""},
};

/* Adds each ecosystem that suggests a check and is not in `skipped`. Returns those, a bit each. */
static guint add_ecosystems(Plan *plan, Place place, guint skipped)
{
    guint found = 0;
    for (guint i = 0; i < G_N_ELEMENTS(ecosystems); i++) {
        g_auto(Plan) own = plan_new(plan->start);
        if (!(skipped & 1U << i))
            ecosystems[i].propose(&own, place);
        bool has_checks = json_array_size(own.checks) > 0;
        /* With no check of its own, it still installs what the Makefile's will need. */
        if (has_checks || text_has(make_text(place), ecosystems[i].in_makefile))
            plan_add(plan, &own);
        found |= (guint)has_checks << i;
    }
    return found;
}

static bool makefile_wraps(Place place, guint found)
{
    for (guint i = 0; i < G_N_ELEMENTS(ecosystems); i++)
        if (found & 1U << i && text_has(make_text(place), ecosystems[i].in_makefile))
            return true;
    return false;
}

/* Folders such as frontend and backend. A kind that the parent has, it is taken to cover. */
static void add_children(Plan *plan, guint skipped)
{
    Place parent = plan->start, last = parent;
    int count = 0;
    for (const char *const *name = place_list(parent, CHILD_MANIFEST);
         *name && count < CHILDREN_MAX; name++) {
        Place child = place_of(parent, place_path(parent, *name));
        if (place_is(child, last) || text_has(place_way(parent, child), ASIDE) ||
            !text_is_showable(child.folder))
            continue;
        add_ecosystems(plan, child, skipped);
        last = child;
        count++;
    }
}

static json_t *detect_in(Place place, bool may_be_bare)
{
    g_auto(Plan) plan = plan_new(place);
    guint found = add_ecosystems(&plan, place, 0);
    if (!makefile_wraps(place, found))
        make_propose(&plan, place);
    if (may_be_bare || json_array_size(plan.checks))
        add_children(&plan, found);
    return json_array_size(plan.checks) ? plan_members(&plan) : NULL;
}

json_t *detect_environment(Place from, Place top)
{
    /* Only when no folder is a project itself does one count for the projects in it. */
    for (int may_be_bare = 0; may_be_bare < 2; may_be_bare++) {
        Place place = from;
        do {
            json_t *members = detect_in(place, may_be_bare);
            if (members)
                return members;
        } while (!place_is(place, top) && place_go_up(&place));
    }
    return NULL;
}
