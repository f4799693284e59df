/* Meson, CMake and make. */
#include "environment/ecosystems.h"

/* Tracked files in the usual folder could be an old build. */
static const char *build_folder(Place place)
{
    return *place_list(place, "^build(/|$)") ? "build-paddock" : "build";
}

/* A Python package's own build runs these. */
static bool is_python_backend(Place place)
{
    return place_says(place, "pyproject.toml", "^build-backend.*(mesonpy|scikit_build)");
}

static bool is_meson_top(Place place)
{
    return place_says(place, "meson.build", "^[ \\t]*project\\s*\\(");
}

/* A wrap is often only a fallback for a system library, and on a host that is not allowed. One that
 * is needed and still missing is fetched by the check, which then names the host. */
static void fetch_wraps(Plan *plan, Place place)
{
    if (!*place_list(place, "^subprojects/[^/]*\\.wrap$"))
        return;
    plan_setup(plan, place, "meson subprojects download || true",
               "fetches the wraps in subprojects, as far as it can");
    plan_input_path(plan, place, "meson.build");
    plan_input_path(plan, place, "subprojects");
}

void meson_propose(Plan *plan, Place place)
{
    if (!is_meson_top(place) || is_python_backend(place))
        return;
    const char *build = build_folder(place);
    fetch_wraps(plan, place);
    plan_check(plan, place,
               place_format(place, "meson setup %s && meson compile -C %s", build, build),
               "compiles what meson.build describes");
    if (place_any_says(place, place_list(place, "^(?!subprojects/)(.*/)?meson\\.build$"),
                       "^[ \\t]*test\\s*\\("))
        plan_check(plan, place, place_format(place, "meson test -C %s --print-errorlogs", build),
                   "meson.build defines tests");
}

void cmake_propose(Plan *plan, Place place)
{
    /* One in a subfolder may name a project too, but seldom a version of CMake. */
    if (!place_says(place, "CMakeLists.txt", "(?i)^[ \\t]*cmake_minimum_required\\s*\\(") ||
        is_meson_top(place) || is_python_backend(place))
        return;
    const char *build = build_folder(place);
    plan_check(plan, place,
               place_format(place, "cmake -S . -B %s && cmake --build %s -j 2", build, build),
               "compiles what CMakeLists.txt describes");
    if (place_says(place, "CMakeLists.txt",
                   "(?i)^[ \\t]*(enable_testing\\s*\\(|include\\s*\\(\\s*CTest\\b)"))
        plan_check(
            plan, place,
            place_format(place, "ctest --test-dir %s --output-on-failure --no-tests=error", build),
            "CMakeLists.txt enables testing");
}

const char *make_text(Place place)
{
    const char *name = place_first(place, STRV("GNUmakefile", "makefile", "Makefile"));
    return name ? place_text(place, name) : NULL;
}

static bool has_target(Place place, const char *name)
{
    return text_has(make_text(place),
                    place_format(place, "^(?=[\\w. -]*+:(?!:?=))([\\w.-]++ ++)*%s[ :]", name));
}

void make_propose(Plan *plan, Place place)
{
    const char *test = has_target(place, "test")    ? "test"
                       : has_target(place, "check") ? "check"
                                                    : NULL;
    /* Beside other checks, a Makefile with no tests is most often a list of chores. */
    if (!make_text(place) || (!test && json_array_size(plan->checks)))
        return;
    if (has_target(place, "all"))
        plan_check(plan, place, "make all", "the Makefile has a target called all");
    else if (!test && *place_list(place, "\\.(c|cc|cpp|cxx)$"))
        plan_check(plan, place, "make", "there is a Makefile, and code to compile");
    if (test)
        plan_check(plan, place, place_format(place, "make %s", test),
                   place_format(place, "the Makefile has a target called %s", test));
}
