#include "engine/project_files.h"

#include <sys/stat.h>

#include "base/files.h"
#include "engine/toolset.h"
#include "repo/trees.h"

#define MANIFEST_MAX ((gsize)1 << 20)

typedef struct {
    Git git;
    Listing *files;
    const char *search_path; /* NULL with an image, whose programs only its sandbox can tell. */
} Reading;

static GString *read_file(void *data, const char *path)
{
    const Reading *reading = data;
    const Blob *blob = g_hash_table_lookup(reading->files, path);
    GString *text = blob && S_ISREG(blob->mode)
                        ? git_output(&reading->git, STRV("cat-file", "blob", blob->id), NULL, NULL)
                        : NULL;
    return text ? g_string_truncate(text, MANIFEST_MAX) : NULL;
}

static bool has_program(void *data, const char *name)
{
    const Reading *reading = data;
    g_autofree char *found = reading->search_path ? program_find(name, reading->search_path) : NULL;
    return found || !reading->search_path;
}

json_t *project_environment(const Repo *repo, const WorkspaceRow *row, const Caller *caller,
                            const json_t *given, const char *source, GError **error)
{
    Git git = repo_git(repo, &caller->wait);
    g_autoptr(Listing) listing = tree_list(&git, row->draft_tree, NULL, error);
    if (!listing)
        return NULL;
    g_auto(GStrv) variables = toolset_without_installs(caller, row->folder);
    Reading reading = {git, listing, row->image_id ? NULL : g_environ_getenv(variables, "PATH")};
    ProjectFiles files = {listing, row->subfolder, read_file, has_program, &reading};
    return given ? environment_complete(given, source, &files, error)
                 : environment_propose(&files, error);
}
