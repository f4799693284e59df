/* A project's files, and the environments that are proposed for it. An input has the folder where
 * the person stands on a line, and then each file after a line "=== PATH". */
#include "fuzz.h"

#include "environment/app.h"
#include "environment/members.h"
#include "policy/names.h"

#define MARK "=== "

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

static GHashTable *take_files(Reader input)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_text);
    for (GString *text = NULL; input.left;) {
        Reader bytes = take_until(&input, '\n');
        g_autofree char *line = text_of(bytes);
        if (g_str_has_prefix(line, MARK) && name_fits_draft(line + strlen(MARK)))
            g_hash_table_replace(files, g_strdup(line + strlen(MARK)), text = g_string_new(NULL));
        else if (text)
            g_string_append_c(g_string_append_len(text, (const char *)bytes.at, (gssize)bytes.left),
                              '\n');
    }
    return files;
}

static GString *read_file(void *files, const char *path)
{
    const GString *text = g_hash_table_lookup(files, path);
    g_assert_nonnull(text);
    return g_string_new_len(text->str, (gssize)text->len);
}

static bool has_program(void *files, const char *name)
{
    return g_hash_table_size(files) % 2;
}

/* A person approves what they are shown, by its id. So that shows all, and the id is stable. */
static void check_environment(const json_t *environment, GHashTable *files)
{
    assert_sendable(environment);
    g_autoptr(json_t) again = environment_new(environment, "caller", NULL);
    g_assert_cmpstr(json_get_string(again, "id"), ==, json_get_string(environment, "id"));

    g_autofree char *description = environment_describe(environment);
    g_assert_true(text_is_showable(g_strdelimit(description, "\n\t", ' ')));
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        environment_takes_input(environment, path);
}

static void try_files(Reader input)
{
    g_autofree char *folder = take_line(&input);
    g_autoptr(GHashTable) files = take_files(input);
    if (*folder && !name_fits_draft(folder))
        return;
    ProjectFiles project = {files, folder, read_file, has_program, files};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) environment = environment_propose(&project, &error);
    if (explained(environment, &error))
        check_environment(environment, files);
    g_autoptr(json_t) app = app_detect(&project, &error);
    if (explained(app, &error))
        assert_sendable(app);
}

/* In place of the folder, the first line has what an agent proposes. */
static void try_proposal(Reader input)
{
    g_autofree char *line = take_line(&input);
    g_autoptr(json_t) given = json_loads(line, JSON_ALLOW_NUL, NULL);
    g_autoptr(GHashTable) files = take_files(input);
    ProjectFiles project = {files, "", read_file, has_program, files};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) environment = environment_complete(given, "agent", &project, &error);
    if (explained(environment, &error))
        check_environment(environment, files);
}

const Target project_target = {
    "project",
    2048,
    "environment/*.c",
    {{"files", try_files}, {"proposal", try_proposal, true}},
};
