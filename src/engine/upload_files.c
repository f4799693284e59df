/* An upload from a program that has no git, such as a browser. */
#include "engine/attachments.h"
#include "engine/upload.h"

#include "policy/names.h"
#include "repo/trees.h"
#include "wire/tree.h"

#define FILES_MAX 20000
#define MODE_PLAIN 0100644

typedef struct {
    const char *scratch;
    GPtrArray *kept; /* Of the files' objects, in the order of `stored`. */
    /* Where each one's content is, a line each. No name of the caller's is used. */
    GString *stored;
    GHashTable *paths;
    json_t *left_out;
} Gathering;

static bool gather(Gathering *gathering, json_t *file, GError **error)
{
    const char *path = json_get_string(file, "path"), *data = json_get_string(file, "data_b64");
    if (!path || !data || !path_is_plain(path) || !is_base64(data))
        return fail(error, ERROR_INVALID,
                    "each of \"files\" needs a relative \"path\", and \"data_b64\" in base64");
    const char *reason = !name_fits_draft(path)           ? "a name that git refuses"
                         : name_leads_to_credential(path) ? "may hold credentials"
                                                          : NULL;
    if (reason)
        return !json_array_append_new(gathering->left_out,
                                      json_pack("{ss ss}", "path", path, "reason", reason));
    if (!g_hash_table_add(gathering->paths, g_strdup(path)))
        return fail(error, ERROR_INVALID, "\"files\" has %s twice", path);
    gsize size;
    g_autofree guchar *content = g_base64_decode(data, &size);
    g_autofree char *name = g_strdup_printf("%s/%u", gathering->scratch, gathering->kept->len);
    g_ptr_array_add(gathering->kept, file);
    git_quote(gathering->stored, name);
    g_string_append_c(gathering->stored, '\n');
    return file_write(name, content, (gssize)size, error);
}

static char *make_tree(const Gathering *gathering, const Git *git, GError **error)
{
    g_autoptr(GHashTable) both = paths_ancestors(gathering->paths);
    string_set_keep_only(both, gathering->paths);
    if (g_hash_table_size(both) || !gathering->kept->len) {
        fail(error, ERROR_INVALID, "\"files\" must have a file, and none in the place of a folder");
        return NULL;
    }
    g_autoptr(GString) ids =
        git_output(git, STRV("hash-object", "-w", "--no-filters", "--stdin-paths"),
                   &(GitIo){.input = gathering->stored}, error);
    g_autoptr(Listing) files = listing_new();
    char *id;
    for (gsize at = 0, i = 0; ids && (id = courier_next_line(ids, &at)); i++, g_free(id)) {
        const json_t *file = gathering->kept->pdata[i];
        Blob blob = {json_get_flag(file, "executable") ? MODE_EXECUTABLE : MODE_PLAIN};
        g_strlcpy(blob.id, id, sizeof blob.id);
        listing_set(files, json_get_string(file, "path"), &blob);
    }
    return ids ? tree_edit(git, NULL, files, error) : NULL;
}

json_t *upload_files(Engine *engine, const Caller *caller, const char *folder, const json_t *files,
                     GError **error)
{
    if (json_array_size(files) > FILES_MAX) {
        fail(error, ERROR_TOO_LARGE, "\"files\" can have %d at most", FILES_MAX);
        return NULL;
    }
    g_autoptr(Scratch) scratch = scratch_new(engine->scratch, error);
    if (!scratch)
        return NULL;
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    g_autoptr(GString) stored = g_string_new(NULL);
    g_autoptr(GHashTable) paths = string_set_new();
    g_autoptr(json_t) left_out = json_array();
    Gathering gathering = {scratch->path, kept, stored, paths, left_out};
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!gather(&gathering, json_array_get(files, i), error))
            return NULL;
    g_autofree char *project_id = NULL;
    g_autoptr(Repo) repo = upload_open_project(engine, caller, folder, "sha1", &project_id, error);
    if (!repo)
        return NULL;
    Git git = repo_git(repo, &caller->wait);
    g_autofree char *tree = make_tree(&gathering, &git, error);
    return tree ? json_pack("{so ss sO}", "folder", json_bytes(folder), "tree", tree, "left_out",
                            left_out)
                : NULL;
}
