#include "environment/environment.h"

#include "unit.h"

/* `members` is JSON with ' for ", and without its braces. A check is added if it has none. */
static json_t *make(const char *members, GError **error)
{
    g_autofree char *text = g_strdelimit(g_strdup_printf("{%s}", members), "'", '"');
    g_autoptr(json_t) given = must(json_loads(text, JSON_ALLOW_NUL, NULL));
    if (!json_object_get(given, "checks"))
        json_object_set_new(given, "checks", json_pack("[s]", "true"));
    return environment_new(given, "agent", error);
}

TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"'checks':[]", "at least one check"},
        {"'checks':'make'", "checks must be a list"},
        {"'checks':[1]", "a check must be text"},
        {"'checks':['a\\u0000b']", "a check must be text"},
        {"'checks':[' ']", "a check is empty"},
        {"'check':['a']", "has no \"check\""},
        {"'setup':['a\\rb']", "U+000D"},
        {"'setup':['a\\u001b[2K']", "U+001B"},
        {"'setup':['a\\u009b']", "U+009B"},
        {"'setup':['a\\u202eb']", "U+202E"},
        {"'setup':['a\\u2028b']", "U+2028"},
        {"'setup':['a\\u00a0# ; b']", "U+00A0"},
        {"'variables':['A=b\\nc']", "U+000A"},
        {"'variables':['secret']", "NAME=VALUE"},
        {"'variables':['A B=secret']", "NAME=VALUE"},
        {"'variables':['OPENAI_API_KEY=secret']", "a model key"},
        {"'variables':['A=secret','A1=2','A=3']", "A has two values"},
        {"'hosts':['a b']", "is not a host"},
        {"'hosts':['10.0.0.1']", "address"},
        {"'folder':'../a'", "plain path"},
        {"'folder':'/a'", "plain path"},
        {"'folder':'a/.git'", "plain path"},
        {"'timeout':0", "whole number"},
        {"'timeout':'5'", "whole number"},
        {"'inputs':['../a']", "leads out"},
        {"'inputs':['!a']", "exception"},
        {"'inputs':['*.{a,b}']", "braces"},
        {"'inputs':['a/**/b/**/c']", "more than once"},
        {"'services':[{'name':'../a','command':'a','ready':'b'}]", "a service's name"},
        {"'services':[{'name':'a','command':'a'}]", "\"ready\" of the service a is missing"},
        {"'services':[{'name':'a','command':'a','ready':'b'},"
         "{'name':'A','command':'a','ready':'b'}]",
         "two services"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(make(cases[i][0], &error));
        g_assert_true(error_is(error, ERROR_INVALID));
        assert_contains(error->message, cases[i][1]);
        g_assert_null(strstr(error->message, "secret"));
    }
}

static bool have_one_id(const char *one, const char *other)
{
    g_autoptr(json_t) a = must(make(one, NULL));
    g_autoptr(json_t) b = must(make(other, NULL));
    return json_has_string(a, "id", json_get_string(b, "id"));
}

TEST(the_id_is_of_what_is_approved)
{
    g_assert_true(have_one_id("", "'setup':null,'folder':'','id':'x','reasons':{'true':'why'}"));
    g_assert_true(have_one_id("'hosts':['B.org.','a.org','a.org'],'setup':[' a\\r\\nb\\n']",
                              "'setup':['a\\nb'],'hosts':['a.org','b.org']"));
    g_assert_false(have_one_id("'checks':['a','b']", "'checks':['b','a']"));
    for (const char *const *change =
             STRV("'folder':'a'", "'setup':['a']", "'inputs':['a']", "'checks':['a']",
                  "'timeout':1", "'hosts':['a.org']", "'variables':['A=']",
                  "'services':[{'name':'a','command':'a','ready':'a'}]");
         *change; change++)
        g_assert_false(have_one_id("", *change));
}

TEST(inputs_mean_what_people_expect)
{
    /* The folder, the pattern, a path that it takes and one that it does not. */
    static const char *const cases[][4] = {
        {"", "src/**", "src/a/b.c", "lib/src/b.c"},
        {"", "**/package.json", "package.json", "a/my-package.json"},
        {"", "**/.cargo/config.toml", "a/b/.cargo/config.toml", "config.toml"},
        {"", "./x", "x", "a/x"},
        {"", "requirements*.txt", "a/requirements-dev.txt", "requirements/a.txt"},
        {"", "config", "a/config/b/c", "configure"},
        {"", "config/", "config/a", "a.config/b"},
        {"", "src/**/*.proto", "src/a.proto", "a.proto"},
        {"", "src/**/*.proto", "src/a/b/c.proto", "src/a.c"},
        {"", "packages/*/package.json", "packages/a/package.json", "packages/a/b/package.json"},
        {"web", "./x", "web/x", "x"},
        {"web", "../x", "x", "web/x"},
        {"web", "/x", "x", "web/x"},
        {"web", ".", "web/a/b", "a"},
        {"[id]", "src/**", "[id]/src/a", "i/src/a"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autofree char *members =
            g_strdup_printf("'folder':'%s','inputs':['%s']", cases[i][0], cases[i][1]);
        g_autoptr(json_t) environment = must(make(members, NULL));
        if (!environment_takes_input(environment, cases[i][2]) ||
            environment_takes_input(environment, cases[i][3]))
            g_error("%s", members);
    }
    g_autoptr(json_t) whole = must(make("", NULL));
    g_assert_true(environment_takes_input(whole, "any/file"));
}

TEST(no_text_passes_for_another_line)
{
    g_autoptr(json_t) environment = must(
        make("'folder':'web','setup':['a\\nChecks:\\n$ b'],'timeout':5,'hosts':['a.org'],"
             "'variables':['A=b C=d'],'services':[{'name':'db','command':'run','ready':'ask'}],"
             "'reasons':{'true':' it\\n  $ is\\u202e so ','other':'dropped','run':7}",
             NULL));
    g_autofree char *text = environment_describe(environment);
    g_assert_cmpstr(text, ==,
                    "Folder: web\n"
                    "Setup:\n  $ a\n  > Checks:\n  > $ b\n"
                    "Inputs: the whole tree, so any change runs the setup again\n"
                    "Service db:\n  $ run\n"
                    "Service db is ready when this succeeds:\n  $ ask\n"
                    "Checks:\n  $ true\n    why: it $ is so\n"
                    "Timeout: 5 s for each check\n"
                    "Hosts: a.org\n"
                    "Variables: 'A=b C=d'\n");
    g_assert_cmpuint(json_object_size(json_object_get(environment, "reasons")), ==, 1);
}

static json_t *random_list(GRand *dice, const char *start)
{
    static const char *const pieces[] = {"a", "B",  "/",  "/", "**", "*",    ".",      "..",
                                         " ", "\n", "\\", "=", "!",  "\r\n", "\u200b", "{"};
    json_t *list = json_array();
    for (int items = g_rand_int_range(dice, 1, 3); items; items--) {
        g_autoptr(GString) text = g_string_new(start);
        for (int count = g_rand_int_range(dice, 1, 7); count; count--)
            g_string_append(text, pieces[g_rand_int_range(dice, 0, COUNT(pieces))]);
        json_array_append_new(list, json_string(text->str));
    }
    return list;
}

TEST(a_normal_form_is_its_own_normal_form)
{
    static const char *const lists[][2] = {
        {"setup", ""}, {"inputs", ""}, {"inputs", ""}, {"hosts", "a.b"}, {"variables", "A"}};
    g_autoptr(GRand) dice = unit_dice();
    guint accepted = 0;
    for (guint round = 0; round < 4000; round++) {
        const char *const *list = lists[round % COUNT(lists)];
        g_autoptr(json_t) given = json_pack("{sss[s]so}", "folder", round & 1 ? "x/[y]" : "",
                                            "checks", "true", list[0], random_list(dice, list[1]));
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) once = environment_new(given, "agent", &error);
        g_assert_true(once ? !error : error_is(error, ERROR_INVALID));
        if (!once)
            continue;
        accepted++;
        g_autoptr(json_t) twice = environment_new(once, "agent", NULL);
        if (!json_equal(once, twice))
            g_error("%s gives %s", json_to_line(given), json_to_line(once));
    }
    g_assert_cmpuint(accepted, >, 500);
}
