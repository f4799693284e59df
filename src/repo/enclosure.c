#include "repo/enclosure.h"

#include <fcntl.h>

#include "policy/names.h"
#include "repo/trees.h"
#include "wire/scope.h"
#include "wire/tree.h"

/* Byte for byte, whatever a .gitattributes among them says. */
#define NO_CONVERSION "* -text -filter -ident -working-tree-encoding\n"

/* A link is followed, since the person named it. */
static bool copy_in(const Capture *capture, const char *here, char **path, const char *folder,
                    GError **error)
{
    const char *root = capture->root;
    g_autofree char *named =
        g_canonicalize_filename(*path, here && path_is_within(here, root) ? here : root);
    const char *below = path_is_within(named, root) ? named + strlen(root) : "";
    if (!*below || !name_fits_draft(below + 1))
        return fail(error, ERROR_INVALID,
                    "--include takes a file or a folder in the project, and %s is not", *path);
    g_autofree char *real = path_real(named);
    if (!real)
        return fail_errno(error, "cannot include %s", named);
    string_replace(path, below + 1);
    g_autofree char *copy = g_build_filename(folder, *path, NULL);

    auto_close int top = folder_open(folder, error);
    auto_close int above = top >= 0 ? tree_open_parent(top, *path, PARENTS_CREATE) : -1;
    if (above < 0)
        return top >= 0 && fail_errno(error, "cannot include %s", named);
    return folder_remove(copy, error) &&
           folder_copy(real, copy, capture->worktree->git.wait, error);
}

static VisitResult list_file(void *records, const TreeNode *node)
{
    if (*node->path && !name_fits_draft(node->path))
        return VISIT_SKIP;
    if (S_ISREG(node->status.st_mode) || S_ISLNK(node->status.st_mode))
        string_append_record(records, node->path);
    return VISIT_CONTINUE;
}

char *enclosure_make(const Capture *capture, const char *here, char **paths, GError **error)
{
    const Worktree *worktree = capture->worktree;
    g_autofree char *folder = g_build_filename(worktree->scratch->path, "included", NULL);
    g_autofree char *index = g_strconcat(folder, ".index", NULL);
    if (!folder_make(folder, error) ||
        !file_write_in(worktree->git_dir, "info/attributes", NO_CONVERSION, error))
        return NULL;
    for (char **path = paths; *path; path++)
        if (!copy_in(capture, here, path, folder, error))
            return NULL;
    g_autoptr(GString) records = g_string_new(NULL);
    tree_walk(AT_FDCWD, folder, NULL, list_file, records);
    Git git = {.git_dir = worktree->git_dir,
               .work_tree = folder,
               .index = index,
               .objects = worktree->objects,
               .wait = worktree->git.wait};
    return index_add(&git, records, error) ? git_line(&git, STRV("write-tree"), NULL, error) : NULL;
}
