#include "provider/kubernetes/kubeconfig.h"
#include "provider/kubernetes/network_policy.h"
#include "provider/kubernetes/pod_spec.h"
#include "provider/kubernetes/yaml_json.h"
#include "unit.h"

static json_t *read_yaml(const char *text, GError **error)
{
    return yaml_to_json(text, strlen(text), error);
}

static json_t *random_value(GRand *dice, int depth)
{
    int kind = g_rand_int_range(dice, 0, depth ? 7 : 4);
    if (kind < 2)
        return json_string(PICK(dice, "", "a", "no", "12", "a: b # c", "é\n\t\"'\\/", "*x", "~"));
    if (kind < 4)
        return json_loads(PICK(dice, "true", "false", "null", "0", "-7"), JSON_DECODE_ANY, NULL);
    json_t *value = kind == 4 ? json_array() : json_object();
    for (int count = g_rand_int_range(dice, 0, 4); count; count--) {
        if (kind == 4)
            json_array_append_new(value, random_value(dice, depth - 1));
        else
            json_object_set_new(value, PICK(dice, "a", "b-c", "d.e/f", "on"),
                                random_value(dice, depth - 1));
    }
    return value;
}

static void write_block(GString *text, json_t *value, int indent, const char *end, GRand *dice)
{
    const char *key;
    json_t *member;
    if (!json_object_size(value) && !json_array_size(value)) {
        g_autofree char *line = json_to_line(value);
        g_string_append_printf(text, " %s%s", line, PICK(dice, "", " ", " # a: comment"));
    }
    json_object_foreach (value, key, member) {
        const char *quote = PICK(dice, "", "'", "\"");
        g_string_append_printf(text, "%s%s%*s%s%s%s:", end, PICK(dice, "", end), indent, "", quote,
                               key, quote);
        write_block(text, member, indent + 2, end, dice);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_string_append_printf(text, "%s%*s-", end, indent, "");
        write_block(text, json_array_get(value, i), indent + 2, end, dice);
    }
}

TEST(a_value_is_read_back_from_yaml_and_from_json_however_they_were_saved)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 500; round++) {
        g_autoptr(json_t) value = json_pack("{so}", "top", random_value(dice, 4));
        g_autoptr(GString) block = g_string_new(PICK(dice, "", "\xef\xbb\xbf"));
        g_string_append(block, PICK(dice, "", "---", "# first"));
        write_block(block, value, 0, PICK(dice, "\n", "\r\n"), dice);
        g_autofree char *json = json_dumps(value, JSON_INDENT(round % 2) | JSON_ESCAPE_SLASH);
        g_autoptr(GString) tabbed = g_string_new(json);
        g_string_replace(tabbed, "\n ", "\r\n\t", 0);
        for (const char *const *text = STRV(block->str, json, tabbed->str); *text; text++) {
            g_autoptr(json_t) read = read_yaml(*text, NULL);
            if (!json_equal(read, value))
                g_error("misread: %s", *text);
        }
    }
}

TEST(aliases_and_merges_are_followed_but_not_without_end)
{
    g_autoptr(json_t) merged =
        read_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: {<<: [*a, {z: yes}], x: ~}", NULL);
    g_autofree char *line = json_dumps(merged, JSON_COMPACT | JSON_SORT_KEYS);
    g_assert_cmpstr(g_strdelimit(line, "\"", '\''), ==,
                    "{'a':{'x':1,'y':2},'b':{'x':1,'y':3},'c':{'x':null,'y':2,'z':true}}");

    g_autoptr(GString) doubling = g_string_new("a0: &a0 [x, x]\n");
    for (int i = 1; i < 40; i++)
        g_string_append_printf(doubling, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    for (const char *const *text = STRV("&a [*a]", doubling->str); *text; text++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(read_yaml(*text, &error));
        assert_contains(error->message, "repeats too much");
    }
}

#define KUBECONFIG_TEXT                                                                            \
    "current-context: x\n"                                                                         \
    "contexts: [{name: x, context: {cluster: c, user: u, namespace: n}}]\n"                        \
    "clusters:\n- name: c\n  cluster:\n    server: https://one\n"                                  \
    "    certificate-authority: ../ca\n"                                                           \
    "users:\n- name: u\n  user:\n    token: secret\n    exec: {command: ./p, args: [a]}\n"

static json_t *load_from(const char *paths, const char *context, GError **error)
{
    g_autofree char *variable = g_strconcat("KUBECONFIG=", paths, NULL);
    return kubeconfig_load(STRV(variable), context, error);
}

TEST(a_damaged_kubeconfig_is_read_or_refused_and_its_secret_is_never_quoted)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(Scratch) folder = unit_folder();
    g_autofree char *path = g_build_filename(folder->path, "config", NULL);
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) text = g_string_new(KUBECONFIG_TEXT);
        for (int count = g_rand_int_range(dice, 1, 4); count; count--) {
            int at = g_rand_int_range(dice, 0, (int)text->len - 4);
            g_string_erase(text, at, g_rand_int_range(dice, 0, 4));
            g_string_insert(
                text, at, PICK(dice, "", "[", "{", ": ", "\n", "\t", "\"", "*", "\xff", "- ", "1"));
        }
        g_assert_true(file_write(path, text->str, -1, NULL));
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) config = load_from(path, NULL, &error);
        g_assert_true(!config != !error);
        g_assert_true(config ? json_is_object(json_object_get(config, "user"))
                             : !strstr(error->message, "secret"));
        refused += !config;
    }
    g_assert_true(refused > 100 && refused < 950);
}

TEST(the_first_kubeconfig_to_define_a_name_has_all_of_it)
{
    g_autoptr(Scratch) folder = unit_folder();
    file_write_in(folder->path, "empty", "", NULL);
    file_write_in(folder->path, "a/first",
                  "current-context: ''\nusers: [{name: u, user: {tokenFile: t, token: ''}}]", NULL);
    file_write_in(folder->path, "b/second", KUBECONFIG_TEXT, NULL);
    file_write_in(folder->path, "third",
                  "current-context: y\ncontexts: [{name: y, context: {cluster: c}}]", NULL);
    g_autoptr(GString) paths = g_string_new("@/missing::@/empty:@/a/first:@/b/second:@/third");
    g_string_replace(paths, "@", folder->path, 0);

    g_autoptr(json_t) current = load_from(paths->str, NULL, NULL);
    g_autofree char *line = json_dumps(current, JSON_COMPACT | JSON_SORT_KEYS);
    g_autoptr(GString) shown = g_string_new(g_strdelimit(line, "\"", '\''));
    g_string_replace(shown, folder->path, "@", 0);
    g_assert_cmpstr(shown->str, ==,
                    "{'cluster':{'certificate-authority':'@/ca','server':'https://one'},"
                    "'context':'x','namespace':'n','user':{'tokenFile':'@/a/t'}}");
    g_autoptr(json_t) chosen = load_from(paths->str, "y", NULL);
    g_assert_cmpstr(json_get_string(chosen, "namespace"), ==, "default");
}

TEST(a_node_selector_is_read_however_it_was_spaced)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 100; round++) {
        g_autofree char *text = g_strconcat(
            PICK(dice, "", "\""), "a.io/pool", PICK(dice, "=", " = ", "= "), "big-1",
            PICK(dice, ",", " ", " , "), "kubernetes.io/arch=other", PICK(dice, "", ","), NULL);
        g_autoptr(json_t) selector = node_selector_parse(text, NULL);
        g_autoptr(json_t) expected =
            json_pack("{ssssss}", "a.io/pool", "big-1", "kubernetes.io/arch", "other",
                      "kubernetes.io/os", "linux");
        g_assert_true(json_equal(selector, expected));
    }
    for (const char *const *text = STRV("pool", "=x", "pool: x", "a!=b", "a=b=c"); *text; text++)
        g_assert_null(node_selector_parse(*text, NULL));
}

TEST(a_selector_matches_as_the_cluster_would_have_it)
{
    const struct {
        const char *selector;
        bool matches;
    } cases[] = {
        {"{}", true},
        {"matchLabels: {a: x}", true},
        {"matchLabels: {a: x, b: x}", false},
        {"matchExpressions: [{key: a, operator: In, values: [w, x]}]", true},
        {"matchExpressions: [{key: b, operator: In, values: [x]}]", false},
        {"matchExpressions: [{key: a, operator: NotIn, values: [x]}]", false},
        {"matchExpressions: [{key: b, operator: NotIn, values: [x]}]", true},
        {"matchExpressions: [{key: a, operator: Exists}, {key: b, operator: Exists}]", false},
        {"matchExpressions: [{key: a, operator: DoesNotExist}]", false},
        {"matchExpressions: [{key: b, operator: DoesNotExist}]", true},
        {"matchExpressions: [{key: b, operator: Newer}]", true},
    };
    g_autoptr(json_t) labels = read_yaml("a: x", NULL);
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(json_t) selector = read_yaml(cases[i].selector, NULL);
        if (selector_matches(selector, labels) != cases[i].matches)
            g_error("%s", cases[i].selector);
    }
}
