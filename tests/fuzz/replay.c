/* Usage: replay CORPUS [GLib's test options]. Gives each target the files in its folder there. */
#include "fuzz.h"

static const char *corpus;

static const Parser *replay_file(const Target *target, const char *path)
{
    g_autofree char *text = NULL;
    gsize size;
    g_test_message("%s", path);
    g_assert_true(g_file_get_contents(path, &text, &size, NULL));
    /* Without the NUL that GLib adds, which would hide a read of one byte too many. */
    g_autofree uint8_t *exact = g_memdup2(text, size);
    Reader input = {exact, size};
    const Parser *parser = target_choose(target, &input);
    g_assert_nonnull(parser);
    parser_try(parser, input);
    return parser;
}

static void replay(const void *data)
{
    const Target *target = data;
    g_autofree char *path = g_build_filename(corpus, target->name, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    bool has_input[PARSERS_MAX] = {0};
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        has_input[replay_file(target, file) - target->parsers] = true;
    }
    for (size_t i = 0; target->parsers[i].name; i++)
        if (!has_input[i])
            g_test_fail_printf("%s has no input for %s", path, target->parsers[i].name);
}

static void each_folder_has_a_target(void)
{
    g_autoptr(GDir) folders = must(g_dir_open(corpus, 0, NULL));
    for (const char *name; (name = g_dir_read_name(folders));) {
        const Target *const *target = targets;
        while (*target && !g_str_equal((*target)->name, name))
            target++;
        if (!*target)
            g_test_fail_printf("there is no target called %s", name);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    fuzz_prepare();
    g_assert_cmpint(argc, ==, 2);
    corpus = argv[1];
    for (const Target *const *target = targets; *target; target++) {
        g_autofree char *name = g_strconcat("/corpus/", (*target)->name, NULL);
        g_test_add_data_func(name, *target, replay);
    }
    g_test_add_func("/corpus/each_folder_has_a_target", each_folder_has_a_target);
    return g_test_run();
}
