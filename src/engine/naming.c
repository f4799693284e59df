#include "engine/naming.h"

#include <string.h>

#include "engine/rooms.h"

extern const char *const data_workspace_names[];

#define NAME_LENGTH_MAX 63
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
#define PLAIN_NAME_TRIES 8
#define NAME_TRIES 32

static char *generate_name(int attempt)
{
    const char *const *words = data_workspace_names;
    int slash = 0, count = (int)g_strv_length((char **)words);
    while (*words[slash] != '/')
        slash++;
    const char *first = words[g_random_int_range(0, slash)];
    const char *second = words[g_random_int_range(slash + 1, count)];
    if (attempt < PLAIN_NAME_TRIES)
        return g_strdup_printf("%s-%s", first, second);
    return g_strdup_printf("%s-%s-%d", first, second, g_random_int_range(2, 10000));
}

bool naming_check(const char *name, GError **error)
{
    return !name ||
           (g_ascii_isalnum(*name) && strlen(name) <= NAME_LENGTH_MAX &&
            !name[strspn(name, NAME_CHARACTERS)]) ||
           fail(error, ERROR_INVALID,
                "\"%s\" cannot be a workspace's name. Use up to %d letters, digits, dots, dashes "
                "and underscores, beginning with a letter or a digit",
                name, NAME_LENGTH_MAX);
}

char *naming_suggest(Engine *engine, const char *team_id, GError **error)
{
    for (int attempt = 0;; attempt++) {
        g_autofree char *name = generate_name(attempt);
        g_autoptr(GPtrArray) rows = store_match_workspaces(engine->store, team_id, name, error);
        if (!rows || !rows->len)
            return rows ? g_steal_pointer(&name) : NULL;
    }
}

bool naming_add_row(Engine *engine, WorkspaceRow *row, const char *name, GError **error)
{
    /* Held from counting to adding, so that two callers cannot both have the last one. */
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&adding);
    if (!rooms_check_workspaces(engine, row->team_id, row->person_id, error))
        return false;
    for (int attempt = 0;; attempt++) {
        g_free(row->name);
        row->name = name ? g_strdup(name) : generate_name(attempt);
        g_autoptr(GError) cause = NULL;
        if (store_add_workspace(engine->store, row, &cause))
            return true;
        if (!error_is(cause, ERROR_CONFLICT))
            return fail_with(error, &cause);
        if (name || attempt == NAME_TRIES)
            return fail(error, ERROR_CONFLICT,
                        "there is already a workspace called %1$s. Choose another name, or remove "
                        "that one with `paddock rm %1$s`",
                        row->name);
    }
}
