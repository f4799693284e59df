#include "policy/names.h"

#include "unit.h"

static void check_all(bool (*judge)(const char *), bool expected, const char *const *paths)
{
    for (; *paths; paths++)
        if (judge(*paths) != expected)
            g_error("\"%s\" should give %d", *paths, expected);
}

TEST(credentials)
{
    check_all(name_leads_to_credential, true,
              STRV(".env", "api/.env.production", "prod.env", "ID_RSA", "a/b/tls.key",
                   ".ssh/anything/at/all", "x/.docker/config.json"));
    check_all(name_leads_to_credential, false,
              STRV(".env.example", "web/.env.sample", "id_rsa.pub", "src/credentials/store.go",
                   "environment.py", "config.json", ".env/bin/activate"));
}

TEST(disposable)
{
    check_all(
        name_is_disposable, true,
        STRV("node_modules/", "a/b/node_modules/", "build/", "x/y.pyc", "app/vendor/bundle/"));
    check_all(name_is_disposable, false,
              STRV("node_modules", "src/build/", "build", "vendor/", "my_node_modules/", "bundle/",
                   "y.pyc/"));
}

TEST(runs_on_host)
{
    static const char *const cases[][2] = {
        {".github/workflows/a.yml", "CI"},
        {".github/README.md", NULL},
        {"a/.Claude/x/y", "agent settings"},
        {".vscode", "editor settings"},
        {"src/main.c", NULL},
        {".husky/pre-push", "git hooks and settings"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autofree char *reason = name_runs_on_host(cases[i][0]);
        g_assert_cmpstr(reason, ==, cases[i][1]);
    }
}

TEST(what_fits_a_draft)
{
    check_all(name_fits_draft, true,
              STRV(".gitignore", ".github/x", "a.git", "git", ".git.x", "git~10", "a\\b",
                   "\xff\xe2\x80"));
    check_all(name_fits_draft, false,
              STRV(".git", "a/.GIT/b", ".git. ./x", ".git::$INDEX_ALLOCATION/x", "a\\.git\\b",
                   ".g\u200cit/x", "GIT~1/x", "../a", "/a", ""));
}

TEST(nothing_that_fits_has_a_git_or_a_parent_component)
{
    static const char *const pieces[] = {".git", ".GIT", "..", ".",      "/",   "/",
                                         "/",    "a",    " ",  "\u200d", "\xe2"};
    g_autoptr(GRand) dice = unit_dice();
    guint fitting = 0;
    for (int round = 0; round < 50000; round++) {
        g_autoptr(GString) path = g_string_new(NULL);
        for (int count = g_rand_int_range(dice, 1, 7); count; count--)
            g_string_append(path, pieces[g_rand_int_range(dice, 0, COUNT(pieces))]);
        if (!name_fits_draft(path->str))
            continue;
        fitting++;
        g_autofree char *lower = g_ascii_strdown(path->str, -1);
        g_auto(GStrv) components = g_strsplit(lower, "/", -1);
        for (char **each = components; *each; each++)
            g_assert_false(g_strv_contains(STRV("", ".", "..", ".git"), *each));
    }
    g_assert_cmpuint(fitting, >, 1000);
}
