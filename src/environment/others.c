/* Go, Bundler, Composer and .NET. */
#include "environment/ecosystems.h"

void go_inputs(Plan *plan, Place place)
{
    plan_inputs(plan, "go.mod go.sum go.work go.work.sum .go-version");
}

void go_propose(Plan *plan, Place place)
{
    if (!place_first(place, STRV("go.mod", "go.work")))
        return;
    if (!place_has(place, "vendor/modules.txt")) {
        plan_setup(plan, place, "go mod download", "fetches the Go modules that are required");
        go_inputs(plan, place);
    }
    if (place_has(place, "go.work"))
        plan_check(plan, place, "go list -m -f '{{.Dir}}/...' | xargs go test",
                   "compiles and tests each module in go.work");
    else
        plan_check(plan, place, "go test ./...", "compiles every package, and runs its tests");
}

void bundler_inputs(Plan *plan, Place place)
{
    plan_inputs(plan, "Gemfile Gemfile.lock .bundle .ruby-version **/vendor/cache");
    /* A Gemfile is a program, and a gemspec loads the library to learn its version. */
    plan->needs_tree |= !place_find_up(&place, "Gemfile") ||
                        place_any_may_say(place, STRV("Gemfile"),
                                          "^[^#\\n]*(\\b(gemspec|path|eval_gemfile|eval|load|"
                                          "require_relative|File|Dir)\\b|^[ \\t]*require\\b)");
}

void bundler_propose(Plan *plan, Place place)
{
    if (!place_has(place, "Gemfile"))
        return;
    plan_setup(plan, place, "bundle config set --global path ~/.gems && bundle install",
               "installs the Gemfile's gems in the home folder");
    bundler_inputs(plan, place);
    if (*place_list(place, "^spec/.*_spec\\.rb$"))
        plan_check(plan, place, "bundle exec rspec", "spec holds RSpec's tests");
    if (!*place_list(place, "^test/(.*_test|(.*/)?test_[^/]*)\\.rb$"))
        return;
    if (place_has(place, "bin/rails"))
        plan_check(plan, place, "bundle exec rails test", "test holds a Rails project's tests");
    else if (place_has(place, "Rakefile"))
        plan_check(plan, place, "bundle exec rake test",
                   "test holds tests, and there is a Rakefile");
}

void composer_inputs(Plan *plan, Place place)
{
    plan_inputs(plan, "composer.json composer.lock symfony.lock patches *.patch patches*.json "
                      "composer.patches.json .php-version");
    plan->needs_tree |= !place_has(place, "composer.json") ||
                        place_any_may_say(place, STRV("composer.json"),
                                          "\"type\"\\s*:\\s*\"(path|artifact)\"|merge-plugin");
}

void composer_propose(Plan *plan, Place place)
{
    const json_t *manifest = place_json(place, "composer.json");
    if (!manifest)
        return;
    plan_setup(plan, place, "composer install --no-interaction --no-scripts --no-autoloader",
               "installs Composer's packages. Scripts and the autoloader need the sources");
    composer_inputs(plan, place);
    const char *test = NULL, *reason = "PHPUnit has settings here";
    if (json_object_get(json_object_get(manifest, "scripts"), "test")) {
        /* Its own limit of five minutes would pass for a failure of the draft. */
        test = "composer run-script --timeout=0 test";
        reason = "composer.json has a test script";
    } else if (place_first(place, STRV("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")))
        test = place_says(place, "composer.json", "\"pestphp/pest\"") ? "vendor/bin/pest"
                                                                      : "vendor/bin/phpunit";
    if (!test)
        return;
    plan_check(plan, place, "composer dump-autoload", "the setup leaves the autoloader out");
    plan_check(plan, place, test, reason);
}

void dotnet_inputs(Plan *plan, Place place)
{
    plan_inputs(plan,
                "*.sln *.slnx *.slnf *.*proj *.props *.targets *.projitems *.nupkg global.json "
                "[Nn]u[Gg]et.[Cc]onfig packages.lock.json dotnet-tools.json");
    plan->needs_tree |= place_any_may_say(place, place_list(place, "\\.(\\w+proj|props|targets)$"),
                                          "Paket\\.Restore|System\\.IO\\.File");
}

/* With Microsoft.Testing.Platform as its runner, `dotnet test` takes the file only after a flag. */
static const char *dotnet_test_flag(Place place, const char *file)
{
    if (!place_find_up(&place, "global.json") ||
        !place_says(place, "global.json",
                    "(?i)\"runner\"\\s*:\\s*\"Microsoft\\.Testing\\.Platform"))
        return "";
    return g_str_has_suffix(file, "proj") ? "--project " : "--solution ";
}

void dotnet_propose(Plan *plan, Place place)
{
    const char *file = *place_list(place, "^[^/]*\\.slnx?$");
    if (!file)
        file = *place_list(place, "^[^/]*\\.(cs|fs|vb)proj$");
    if (!file)
        return;
    const char *word = place_quote(place, file);
    plan_setup(plan, place, place_format(place, "dotnet restore %s", word),
               "fetches NuGet's packages");
    dotnet_inputs(plan, place);
    plan_check(plan, place, place_format(place, "dotnet build %s", word),
               "compiles the .NET projects");
    if (place_any_says(place, place_list(place, "\\.(\\w+proj|props)$"),
                       "(?i)Microsoft\\.NET\\.Test\\.Sdk|xunit|nunit|mstest|\"TUnit\""))
        plan_check(
            plan, place,
            place_format(place, "dotnet test %s%s --no-build", dotnet_test_flag(place, file), word),
            "a project uses a test framework");
}
