#include "engine/project_files.h"

#include <sys/stat.h>

#include "base/files.h"
#include "engine/placement.h"
#include "engine/toolset.h"
#include "environment/app.h"
#include "repo/trees.h"

#define MANIFEST_MAX ((gsize)1 << 20)

typedef struct {
    Git git;
    Listing *files;
    char *search_path; /* NULL with an image, whose programs only its sandbox can tell. */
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

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->files, g_hash_table_unref);
    g_free(reading->search_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static bool open_draft(Reading *reading, const Repo *repo, const WorkspaceRow *row,
                       const Caller *caller, ProjectFiles *ret, GError **error)
{
    g_auto(GStrv) variables = toolset_without_installs(caller, row->folder);
    reading->git = repo_git(repo, &caller->wait);
    reading->files = tree_list(&reading->git, row->draft_tree, NULL, error);
    reading->search_path =
        placement_has_host_tools(row) ? g_strdup(g_environ_getenv(variables, "PATH")) : NULL;
    *ret = (ProjectFiles){reading->files, row->subfolder, read_file, has_program, reading};
    return reading->files != NULL;
}

json_t *project_environment(const Repo *repo, const WorkspaceRow *row, const Caller *caller,
                            const json_t *given, const char *source, GError **error)
{
    g_auto(Reading) reading = {0};
    ProjectFiles files;
    if (!open_draft(&reading, repo, row, caller, &files, error))
        return NULL;
    return given ? environment_complete(given, source, &files, error)
                 : environment_propose(&files, error);
}

json_t *project_app(const Repo *repo, const WorkspaceRow *row, const Caller *caller, GError **error)
{
    g_auto(Reading) reading = {0};
    ProjectFiles files;
    return open_draft(&reading, repo, row, caller, &files, error) ? app_detect(&files, error)
                                                                  : NULL;
}
