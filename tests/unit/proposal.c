/* Projects in memory. Each file is "PATH" or "PATH=TEXT", with ' for ". */
#include "environment/proposal.h"

#include "unit.h"

#define FILES_MAX 10
#define TESTED "package.json={'scripts':{'test':'jest'}}"
#define WORKSPACE "package.json={'workspaces':['packages/*']}"
#define STUBS                                                                                      \
    "copy=$(mktemp -d); cp -R . \"$copy\"; cd \"$copy\"\nfind . -name Cargo.toml | while read -r " \
    "f; do install -D /dev/null \"${f%/*}/src/lib.rs\"; done\n"
#define VENV "python3 -m venv .venv && .venv/bin/pip install "

static GString *read_file(void *paths, const char *path)
{
    return g_string_new(must(g_hash_table_lookup(paths, path)));
}

static bool has_program(void *paths, const char *name)
{
    g_autofree char *mark = g_strconcat("no-", name, NULL);
    return !g_hash_table_contains(paths, mark);
}

/* Proposes, or if `given` is set, completes that. */
static json_t *ask(const char *const *entries, const char *folder, const json_t *given,
                   GError **error)
{
    g_autoptr(GHashTable) paths = string_map_new();
    for (; *entries; entries++) {
        g_auto(GStrv) parts = g_strsplit(*entries, "=", 2);
        g_hash_table_insert(paths, g_strdup(parts[0]), unit_requote(parts[1] ? parts[1] : ""));
    }
    ProjectFiles files = {paths, folder ? folder : "", read_file, has_program, paths};
    return given ? environment_complete(given, "person", &files, error)
                 : environment_propose(&files, error);
}

static void assert_list(const json_t *environment, const char *name, const char *expected)
{
    g_auto(GStrv) list = json_to_bytes_list(json_object_get(environment, name));
    g_autofree char *joined = g_strjoinv(" | ", list);
    g_assert_cmpstr(joined, ==, expected);
}

/* `unseen` lists the files that the setup does not see. NULL is for no inputs. */
static void assert_unseen(const json_t *environment, const char *const *entries, const char *unseen)
{
    g_autoptr(GString) found = g_string_new(NULL);
    for (; *entries; entries++) {
        g_autofree char *path = g_strndup(*entries, strcspn(*entries, "="));
        if (!environment_takes_input(environment, path))
            g_string_append_printf(found, "%s%s", found->len ? " " : "", path);
    }
    if (g_strcmp0(json_array_size(json_object_get(environment, "inputs")) ? found->str : NULL,
                  unseen))
        g_error("\"%s\" is unseen in %s", found->str, json_to_line(environment));
}

static const struct {
    const char *files[FILES_MAX], *setup, *checks, *unseen;
    const char *person, *folder;
} projects[] = {
    {{TESTED, "package-lock.json", ".npmrc", ".nvmrc", ".tool-versions", "a.js"},
     "npm ci",
     "npm test",
     "a.js"},
    {{"package.json=\xef\xbb\xbf{'scripts':{'build':'tsc','typecheck':'tsc','prepare':'husky',"
      "'test':'echo \\'Error: no test specified\\' && exit 1'}}",
      "src/a.ts"},
     "npm install --no-package-lock",
     "npm run build | npm run typecheck",
     "src/a.ts",
     "src"},
    {{"package.json={'scripts':{'test':'jest','postinstall':'node a.js'}}"},
     "npm install --no-package-lock",
     "npm test"},
    {{"package.json={'scripts':{'test':'jest'},'dependencies':{'a':'file:a'}}"},
     "npm install --no-package-lock",
     "npm test"},
    {{"package.json={'scripts':{'test':'jest'},'dependencies':{'a':'file:v/a.tgz'}}", "v/a.tgz",
      "v/b"},
     "npm install --no-package-lock",
     "npm test",
     "v/b"},
    {{WORKSPACE, "package-lock.json", "packages/a/" TESTED,
      "packages/b/package.json={'bin':'./b.js'}", "packages/b/b.js", "packages/b/c.js"},
     "npm ci",
     "npm run --workspaces --if-present test",
     "packages/b/c.js"},
    {{"package.json={'scripts':{'test':'vitest --coverage'}}", "package-lock.json"},
     "npm ci",
     "CI=true npm test",
     ""},
    {{"package.json={'scripts':{'test':'vitest run -c vitest.config.ts'}}", "package-lock.json"},
     "npm ci",
     "npm test",
     ""},
    {{WORKSPACE, "package-lock.json", "packages/a/" TESTED,
      "packages/b/package.json={'scripts':{'test':'react-scripts test'}}"},
     "npm ci",
     "CI=true npm run --workspaces --if-present test",
     ""},
    {{WORKSPACE, "yarn.lock", "packages/a/" TESTED,
      "packages/b/package.json={'scripts':{'test':'exit 1'}}"},
     "yarn install --frozen-lockfile",
     "cd packages/a && yarn test",
     ""},
    {{"pnpm-workspace.yaml=packages:\r\n  - 'apps/**'\r\n", "pnpm-lock.yaml", "apps/x/a/" TESTED,
      "no-pnpm"},
     "npm install --global pnpm | cd ../../.. && pnpm install --frozen-lockfile",
     "pnpm test",
     "no-pnpm",
     "apps/x/a",
     "apps/x/a"},
    {{TESTED, "pnpm-lock.yaml=lockfileVersion: '6.0'\n", "no-pnpm"},
     "npm install --global pnpm@8 | pnpm install --frozen-lockfile",
     "pnpm test",
     "no-pnpm"},
    {{TESTED, "pnpm-lock.yaml=lockfileVersion: '9.0'\n", "pnpm-workspace.yaml=allowBuilds: {}",
      "no-pnpm"},
     "npm install --global pnpm | pnpm install --frozen-lockfile",
     "pnpm test",
     "no-pnpm"},
    {{WORKSPACE, "package-lock.json", "tool/" TESTED},
     "npm install --no-package-lock",
     "npm test",
     "",
     "tool",
     "tool"},
    {{"package.json={'packageManager':'yarn@4.5.3+sha1.0','scripts':{'test':'jest'}}", "yarn.lock"},
     "npm install --global @yarnpkg/cli-dist@4.5.3 | yarn install --immutable",
     "yarn test",
     ""},
    {{TESTED, "yarn.lock", ".yarnrc.yml=yarnPath: .yarn/releases/y.cjs", ".yarn/releases/y.cjs"},
     "yarn install --immutable",
     "yarn test",
     ""},

    {{"pyproject.toml=[project]\n[dependency-groups]\ntest = ['pytest']", "uv.lock",
      "tests/test_a.py"},
     "uv sync --frozen --no-install-workspace --group test",
     "uv run --locked python -m pytest",
     "tests/test_a.py",
     "tests"},
    {{"pyproject.toml=[project]\n[tool.uv.sources]\na = { path = 'a' }", "uv.lock", "test_a.py"},
     "uv sync --frozen --no-install-workspace",
     "uv run --locked python -m unittest"},
    {{"pyproject.toml=[tool.poetry]", "poetry.lock", "src/a.py", "tests/test_a.py"},
     "poetry install --no-root",
     "poetry install --only-root | poetry run python -m unittest discover -s tests",
     "src/a.py tests/test_a.py"},
    {{"requirements.txt=-c pins/a.txt", "requirements-dev.txt=pytest==8", "pins/a.txt",
      "a_test.py"},
     VENV "-r requirements-dev.txt -r requirements.txt",
     ".venv/bin/python -m pytest",
     "a_test.py"},
    {{"requirements.txt=-e .", "tests/__init__.py", "tests/test_a.py"},
     VENV "-r requirements.txt",
     ".venv/bin/python -m unittest"},
    {{"setup.py", "test_a.py=def test_a(): pass"},
     VENV "-e . pytest",
     ".venv/bin/python -m pytest"},
    {{"Makefile=test:", "examples/a/test_a.py=import unittest"},
     "",
     "python3 -m unittest",
     NULL,
     "examples/a",
     "examples/a"},

    {{"Cargo.toml=[package]\n[[bin]]\nname = 'a'\npath = 'src/main.rs'\n", "Cargo.lock",
      "src/main.rs", "Makefile=test:\n\tcargo test"},
     STUBS "cargo fetch --locked",
     "cargo test --locked",
     "src/main.rs Makefile"},
    {{"Cargo.toml=[workspace]", "a/Cargo.toml=[[bench]]\r\nname = 'b'\r\n", "a/benches/b.rs",
      "a/src/lib.rs"},
     "cd ..\n" STUBS "cargo fetch",
     "cargo test",
     "a/src/lib.rs",
     "a/src",
     "a"},
    {{"a/Cargo.toml=b = { path = '../b' }"}, "cargo fetch", "cargo test", NULL, "a", "a"},
    {{"go.mod", "go.sum", "a.go", "web/" TESTED, "docs/" TESTED},
     "go mod download | cd web && npm install --no-package-lock",
     "go test ./... | cd web && npm test",
     "a.go"},
    {{"go.mod", "vendor/modules.txt"}, "", "go test ./..."},
    {{"a b/go.mod", "c/" TESTED},
     "cd 'a b' && go mod download | cd c && npm install --no-package-lock",
     "cd 'a b' && go test ./... | cd c && npm test",
     ""},
    {{"pom.xml=<module>a</module>", "a/pom.xml", "mvnw", ".mvn/wrapper/maven-wrapper.properties",
      "a/A.java"},
     "cd .. && sh mvnw -B --fail-never dependency:go-offline",
     "cd .. && sh mvnw -B -pl a -am verify",
     "a/A.java",
     "a",
     "a"},
    {{"build.gradle.kts", "gradlew", "gradle/wrapper/gradle-wrapper.jar", "A.kt"},
     "sh gradlew --no-daemon dependencies",
     "sh gradlew --no-daemon check",
     "A.kt"},
    {{"build.gradle=version = file('V').text"}, "", "gradle --no-daemon check"},
    {{"settings.gradle=include 'a'", "a/src/main/A.java"}, "", "gradle --no-daemon check"},
    {{"settings.gradle=include 'a'", "a/build.gradle", "a/src/main/A.java"},
     "gradle --no-daemon dependencies",
     "gradle --no-daemon check",
     "a/src/main/A.java"},
    {{"Gemfile=gem 'a', require: false", "Gemfile.lock", "spec/a_spec.rb"},
     "bundle config set --global path ~/.gems && bundle install",
     "bundle exec rspec",
     "spec/a_spec.rb"},
    {{"Gemfile=gemspec", "Rakefile", "test/test_a.rb"},
     "bundle config set --global path ~/.gems && bundle install",
     "bundle exec rake test"},
    {{"composer.json={}", "composer.lock", "phpunit.xml"},
     "composer install --no-interaction --no-scripts --no-autoloader",
     "composer dump-autoload | vendor/bin/phpunit",
     "phpunit.xml"},
    {{"A.sln", "t/T.csproj=xunit", "NuGet.Config", "t/T.cs"},
     "dotnet restore A.sln",
     "dotnet build A.sln | dotnet test A.sln --no-build",
     "t/T.cs"},
    {{"A.sln", "t/T.csproj=xunit", "global.json={'test':{'runner':'Microsoft.Testing.Platform'}}"},
     "dotnet restore A.sln",
     "dotnet build A.sln | dotnet test --solution A.sln --no-build",
     ""},
    {{"composer.json={'scripts':{'test':'phpunit'}}"},
     "composer install --no-interaction --no-scripts --no-autoloader",
     "composer dump-autoload | composer run-script --timeout=0 test",
     ""},

    {{"Makefile=all: a\ntest := x\nlint check: all"}, "", "make all | make check"},
    {{"Makefile=test:\n\tnpx jest", "package.json={}"},
     "npm install --no-package-lock",
     "make test",
     "Makefile"},
    {{"CMakeLists.txt=cmake_minimum_required(VERSION 3.20)\ninclude(CTest)", "src/CMakeLists.txt"},
     "",
     "cmake -S . -B build && cmake --build build -j 2 | ctest --test-dir build --output-on-failure "
     "--no-tests=error",
     NULL,
     "src"},
    {{"meson.build=project('a')", "t/meson.build=test('a', a)", "Makefile=test:", "build/x"},
     "",
     "meson setup build-paddock && meson compile -C build-paddock | meson test -C build-paddock "
     "--print-errorlogs"},

    {{".paddock.ini=[environment]\nsetup = npm ci\ncheck = a", TESTED},
     "npm ci",
     "a",
     ".paddock.ini"},
    {{"a/.paddock.ini=[environment]\ncheck = a", ".paddock.ini=wrong"}, "", "a", NULL, "a/b", "a"},
    {{".paddock.ini=[environment]\ninput = ./x", "a/go.mod", "x"},
     "go mod download",
     "go test ./...",
     ".paddock.ini",
     "a",
     "a"},
    {{".paddock.ini=[environment]\nsetup = ./prepare", "go.mod"}, "./prepare", "go test ./..."},
};

TEST(each_project_gets_its_commands_and_inputs)
{
    for (size_t i = 0; i < COUNT(projects); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) environment = ask(projects[i].files, projects[i].person, NULL, &error);
        if (!environment)
            g_error("%s: %s", projects[i].checks, error->message);
        assert_list(environment, "setup", projects[i].setup);
        assert_list(environment, "checks", projects[i].checks);
        assert_unseen(environment, projects[i].files, projects[i].unseen);
        g_assert_cmpstr(json_get_string(environment, "folder"), ==,
                        projects[i].folder ? projects[i].folder : "");
        g_assert_cmpuint(json_object_size(json_object_get(environment, "reasons")), ==,
                         json_array_size(json_object_get(environment, "setup")) +
                             json_array_size(json_object_get(environment, "checks")));
    }
}

TEST(some_projects_suggest_nothing)
{
    for (const char *const *file =
             STRV("README.md", "package.json={", "package.json=[]",
                  "Makefile=html:", "pyproject.toml=[tool.ruff]", "requirements.txt",
                  ".paddock.ini", "package.json={'scripts':{'test':7},'workspaces':[7]}");
         *file; file++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(ask(STRV(*file), "", NULL, &error));
        g_assert_true(error_is(error, ERROR_NOT_FOUND));
    }
}

TEST(inputs_are_filled_in_only_when_they_surely_suffice)
{
    static const struct {
        const char *command, *files[FILES_MAX], *unseen;
    } cases[] = {
        {"npm  ci --no-audit", {TESTED, "package-lock.json", "a.js"}, "a.js"},
        {"pnpm install --frozen-lockfile", {TESTED, "pnpm-lock.yaml"}, ""},
        {"cd web && yarn", {"web/" TESTED, "web/yarn.lock"}, ""},
        {"npm ci && npm run build", {TESTED}},
        {"npm ci --prefix web", {TESTED}},
        {"npm install ./a", {TESTED}},
        {"npm ci", {"package.json={'scripts':{'prepare':'tsc'}}"}},
        {"npm ci", {"a.js"}},
        {"cd web && npm ci", {TESTED, "web/a.js"}},
        {"pip install -r r/a.txt pytest",
         {"r/a.txt=-r b.txt", "r/b.txt=-r a.txt", "r/c.txt"},
         "r/c.txt"},
        {"pip install -r requirements.txt", {"requirements.txt=./lib"}},
        {"pip install -e .", {"setup.py"}},
        {"uv sync", {"pyproject.toml=[project]", "uv.lock"}, ""},
        {"uv sync", {"pyproject.toml=[build-system]"}},
        {"uv sync --no-install-project", {"pyproject.toml=[build-system]"}, ""},
        {"uv sync --locked --no-install-project", {"pyproject.toml=dynamic = ['version']"}},
        {"poetry install", {"pyproject.toml"}},
        {"poetry install --no-root", {"pyproject.toml"}, ""},
        {"go mod download", {"go.mod", "a.go"}, "a.go"},
        {"go mod tidy", {"go.mod"}},
        {"cargo fetch", {"Cargo.toml"}},
        {STUBS "cargo fetch", {"Cargo.toml", "src/lib.rs"}, "src/lib.rs"},
        {"bundle install", {"Gemfile"}, ""},
        {"composer install", {"composer.json={'autoload':{'classmap':[]}}"}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(json_t) given = json_pack("{s[s]s[s]}", "setup", cases[i].command, "checks", "a");
        g_autoptr(json_t) environment = must(ask(cases[i].files, "", given, NULL));
        assert_unseen(environment, cases[i].files, cases[i].unseen);
    }
}

static json_t *from_file(const char *text, GError **error)
{
    g_autofree char *entry = g_strconcat(PROJECT_FILE "=", text, NULL);
    return ask(STRV(entry, "go.mod"), "", NULL, error);
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    g_autoptr(json_t) plain = must(from_file(
        "[environment]\nsetup=a ; b\ncheck=grep '# x' a#b\ncheck=c d\ninput=./x\nhost=a.org\n"
        "host=b.org\nvariable=A=b c\ntimeout=9\n[service db]\ncommand=run\nready=ask\n",
        NULL));
    assert_list(plain, "setup", "a ; b");
    assert_list(plain, "checks", "grep \"# x\" a#b | c d");
    for (const char *const *text = STRV(
             "\xef\xbb\xbf; ours\r\n[Environment] # all\r\n\r\n  Setup = a ; b  # why\r\n"
             "\tCHECK\t=\tgrep '# x' a#b # more\r\ncheck = 'c d'\r\ninput = './x' ; one\r\n"
             "hosts = B.org, a.org\r\nvariable = A = 'b c' # two\r\ntimeout = 9 ; s\r\nsetup =\r\n"
             "[ service  'DB' ]\r\nready = ask\r\ncommand = run",
             "[service db]\rcommand=run\rready=ask\r[environment]\rtimeout=9\rvariable='A=b c'\r"
             "check=grep '# x' a#b\rsetup=a ; b\rhost=b.org a.org\r[environment]\rcheck=c "
             "d\rinput=/x\r");
         *text; text++) {
        g_autoptr(json_t) saved = must(from_file(*text, NULL));
        g_assert_true(json_equal(plain, saved));
    }
}

TEST(a_file_with_no_check_adds_to_what_is_detected)
{
    g_autoptr(json_t) environment = must(from_file(
        "[environment]\nhost = a.org\nvariable = A=$B\n[service db]\ncommand = a\nready = b",
        NULL));
    assert_list(environment, "checks", "go test ./...");
    assert_list(environment, "hosts", "a.org");
    assert_list(environment, "variables", "A=$B");
    g_assert_cmpuint(json_array_size(json_object_get(environment, "services")), ==, 1);
}

TEST(a_mistake_in_a_file_names_its_line)
{
    static const char *const cases[][2] = {
        {"check = secret", "line 1: expected a [section]"},
        {"\r\n[env]", "line 2: the sections are"},
        {"[environment]\rtest = secret", "line 2: [environment] takes only"},
        {"[environment]\ncheck = secret \\\n  more", "line 2: a value cannot go on"},
        {"[environment]\n\ncheck = caf\xe9", "line 3: this is not UTF-8"},
        {"[environment]\ncheck = a\u00a0b", "line 2: a check has a control or invisible"},
        {"[environment]\ntimeout = 5m", "line 2: timeout must be"},
        {"[environment]\nhost = a_b!", "line 2: \"a_b!\" is not a host"},
        {"[environment]\nvariable = ANTHROPIC_API_KEY=secret", "line 2: a model key"},
        {"[environment]\nvariable = A=1\nvariable = A=secret", "line 3: the variable A"},
        {"[service a/b]", "line 1: a service's name"},
        {"#\n[service db]\ncommand = a\n[environment]", "line 2: \"ready\" of the service db"},
        {"[service db]\nready = a\nready = b", "line 3: ready is given twice"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(from_file(cases[i][0], &error));
        g_assert_true(error_is(error, ERROR_INVALID) &&
                      g_str_has_prefix(error->message, PROJECT_FILE));
        assert_contains(error->message, cases[i][1]);
        g_assert_null(strstr(error->message, "secret"));
    }
}

/* A pattern that backtracks would pass its limit of steps on these, or take minutes. */
TEST(long_runs_in_a_projects_files_are_read)
{
    g_autofree char *spaces = g_strnfill(60000, ' ');
    g_autofree char *file = g_strconcat("[environment]\ntimeout = 1", spaces, "m", NULL);
    g_autoptr(GError) error = NULL;
    g_assert_null(from_file(file, &error));
    assert_contains(error->message, "line 2: timeout must be");

    g_autofree char *manifest =
        g_strconcat("package.json={'scripts': {'test': 'echo ", spaces, "& jest'}}", NULL);
    g_autoptr(json_t) node = must(ask(STRV(manifest), "", NULL, NULL));
    assert_list(node, "checks", "npm test");

    g_autoptr(GString) makefile = g_string_new("Makefile=");
    for (int i = 0; i < 20000; i++)
        g_string_append(makefile, "test ");
    g_string_append(makefile, "\nother check: a");
    g_autoptr(json_t) make = must(ask(STRV(makefile->str), "", NULL, NULL));
    assert_list(make, "checks", "make check");
}
