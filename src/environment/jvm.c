/* Maven and Gradle. A wrapper is run by sh, since one that came from Windows is not executable. */
#include <string.h>

#include "environment/ecosystems.h"

#define POM "pom.xml"
#define GRADLE_SETTINGS STRV("settings.gradle", "settings.gradle.kts")
#define GRADLE_SCRIPTS STRV("build.gradle", "build.gradle.kts")
#define GRADLE_WRAPPER_INPUTS "gradlew gradle gradle.properties .java-version .sdkmanrc"
/* A build script is a program. These are the usual signs that one looks beyond the others. */
#define READS_THE_PROJECT                                                                          \
    "\\b([fF]ile|files|fileTree|FileInputStream|exec|execute|includeBuild|flatDir)\\s*[({'\"]|"    \
    "(?i:\\bgit|grgit|axion|nebula|android)"

/* The outermost project that has this one among its modules, or theirs. */
static Place find_reactor(Place place)
{
    Place root = place;
    for (Place above = place; place_go_up(&above);) {
        g_autofree char *way = g_regex_escape_string(place_way(above, root), -1);
        if (place_says(above, POM, place_format(above, "<module>\\s*(\\./)?%s/?\\s*<", way)))
            root = above;
    }
    return root;
}

void maven_inputs(Plan *plan, Place place)
{
    Place root = find_reactor(place);
    plan_inputs(plan, POM " .mvn mvnw .java-version .sdkmanrc");
    plan->needs_tree |=
        !place_has(place, POM) || place_any_may_say(root, place_list(root, "(^|/)pom\\.xml$"),
                                                    "<systemPath>|<url>\\s*file:|"
                                                    "<(module|relativePath)>[^<]*(?<!pom)\\.xml");
}

void maven_propose(Plan *plan, Place place)
{
    if (!place_has(place, POM))
        return;
    Place root = find_reactor(place);
    bool is_wrapped =
        place_has(root, "mvnw") && place_has(root, ".mvn/wrapper/maven-wrapper.properties");
    const char *maven = is_wrapped ? "sh mvnw -B" : "mvn -B";
    if (place_says(root, POM, "<module>"))
        plan_setup(
            plan, root, place_format(root, "%s --fail-never dependency:go-offline", maven),
            "fetches dependencies and plugins. Modules that are not built yet cannot be found");
    else
        plan_setup(plan, root, place_format(root, "%s dependency:go-offline", maven),
                   "fetches the dependencies and plugins of " POM);
    maven_inputs(plan, root);
    const char *only = place_format(root, " -pl %s -am", place_quote(root, place_way(root, place)));
    plan_check(plan, root,
               place_format(root, "%s%s verify", maven, place_is(root, place) ? "" : only),
               "compiles what " POM " describes, and runs its tests");
}

/* With only the scripts there, its folder would be missing, which Gradle 9 refuses. */
static bool has_scriptless_project(Place root)
{
    for (const char *const *name = place_list(root, "/src/(main|test)/"); *name; name++) {
        int length = (int)(strstr(*name, "/src/") - *name);
        Place project = {root.reading, place_path(root, place_format(root, "%.*s", length, *name))};
        if (!g_str_has_prefix(*name, "src/") && !place_first(project, GRADLE_SCRIPTS))
            return true;
    }
    return false;
}

static void propose_gradle_setup(Plan *plan, Place root, const char *gradle, bool is_wrapped)
{
    if (!place_any_may_say(root, place_list(root, "\\.gradle(\\.kts)?$"), READS_THE_PROJECT) &&
        !has_scriptless_project(root)) {
        plan_setup(plan, root, place_format(root, "%s dependencies", gradle),
                   "fetches plugins, and resolves the top project's dependencies");
        plan_inputs(plan, GRADLE_WRAPPER_INPUTS " *.gradle *.gradle.kts *.lockfile buildSrc");
    } else if (is_wrapped) {
        plan_setup(plan, root, "sh gradlew --version",
                   "fetches only Gradle, since the build may need more files than its scripts");
        plan_inputs(plan, GRADLE_WRAPPER_INPUTS);
    }
}

void gradle_propose(Plan *plan, Place place)
{
    if (!place_first(place, GRADLE_SETTINGS) && !place_first(place, GRADLE_SCRIPTS))
        return;
    Place root = place;
    for (Place above = place; !place_first(root, GRADLE_SETTINGS) && place_go_up(&above);)
        if (place_first(above, GRADLE_SETTINGS))
            root = above;
    bool is_wrapped =
        place_has(root, "gradlew") && place_has(root, "gradle/wrapper/gradle-wrapper.jar");
    const char *gradle = is_wrapped ? "sh gradlew --no-daemon" : "gradle --no-daemon";
    propose_gradle_setup(plan, root, gradle, is_wrapped);
    const char *only = place_format(root, " -p %s", place_quote(root, place_way(root, place)));
    plan_check(plan, root,
               place_format(root, "%s%s check", gradle, place_is(root, place) ? "" : only),
               "compiles the Gradle project, and runs its tests");
}
