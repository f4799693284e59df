#include "repo/litter.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/string_sets.h"
#include "base/threads.h"
#include "wire/tree.h"

/* No ref's name may end in .lock, and no pack here is kept on purpose. */
static const char *const patterns[] = {
    "*.lock",          "fast_import_crash_*", "shallow_*",           "objects/tmp_*",
    "objects/*/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep", "objects/bulk_fsync_*",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *suspects;

void litter_suspect(const char *git_dir)
{
    if (!g_str_has_suffix(git_dir, "/" MIRROR_NAME) && !g_str_has_suffix(git_dir, "/" DRAFTS_NAME))
        return;
    LOCKED(&lock);
    suspects = suspects ? suspects : string_set_new();
    g_hash_table_add(suspects, g_strdup(git_dir));
}

bool litter_is_suspected(const char *git_dir)
{
    LOCKED(&lock);
    return suspects &&
           (git_dir ? g_hash_table_contains(suspects, git_dir) : g_hash_table_size(suspects) > 0);
}

static VisitResult remove_if_litter(void *data, const TreeNode *node)
{
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (fnmatch(patterns[i], node->path, 0) == 0) {
            tree_remove(node->parent, node->name);
            return VISIT_SKIP;
        }
    return VISIT_CONTINUE;
}

void litter_clear(const char *git_dir)
{
    tree_walk(AT_FDCWD, git_dir, NULL, remove_if_litter, NULL);
    LOCKED(&lock);
    if (suspects)
        g_hash_table_remove(suspects, git_dir);
}

void litter_clear_all(const char *repos)
{
    g_autoptr(GDir) dir = g_dir_open(repos, 0, NULL);
    for (const char *project; dir && (project = g_dir_read_name(dir));)
        for (const char *const *name = STRV(MIRROR_NAME, DRAFTS_NAME); *name; name++) {
            g_autofree char *git_dir = g_build_filename(repos, project, *name, NULL);
            litter_clear(git_dir);
        }
}
