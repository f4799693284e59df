#include "engine/builtin_files.h"

#include "harness/builtin/text.h"
#include "policy/names.h"
#include "sandbox/transfer.h"
#include "wire/scope.h"

#define FILE_BYTES_MAX ((size_t)16 << 20)
#define LINKS_MAX 40
/* Of a result, for the line that crosses the limit and the notes after it. */
#define SHOWING_MARGIN (LINE_SHOWN_MAX + 200)

typedef struct {
    Box *box;
    const Wait *wait;
    char *path; /* Absolute, and with no link in it once it is fetched. */
    bool exists;
    uint32_t mode;
    GString *content;
} File;

static void file_clear(File *file)
{
    g_free(file->path);
    if (file->content)
        g_string_free(file->content, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, file_clear)

/* The guest follows no link, and says nothing of a folder. So of a path and the folders above it,
 * it sends at most one: the first link, or else the file. */
static bool ask_along(Archive *archive, const char *path)
{
    for (const char *end = path; end; end = strchr(end + 1, '/')) {
        g_autofree char *name = g_strndup(path, (gsize)(strchrnul(end + 1, '/') - path));
        if (!archive_put_name(archive, ENTRY_NAME, name))
            return false;
    }
    return archive_finish(archive, true);
}

static bool take_content(Archive *archive, GString *content)
{
    for (Reader chunk; archive_get_chunk(archive, &chunk);) {
        if (!chunk.left)
            return true;
        if (content->len + chunk.left > FILE_BYTES_MAX)
            return refuse(EFBIG);
        g_string_append_len(content, (const char *)chunk.at, (gssize)chunk.left);
    }
    return false;
}

static void follow(File *file, const char *link, const char *target)
{
    g_autofree char *whole = g_strconcat("/", link, NULL);
    g_autofree char *folder = g_path_get_dirname(whole);
    g_autofree char *onward = g_strconcat(target, file->path + strlen(whole), NULL);
    g_free(file->path);
    file->path = g_canonicalize_filename(onward, folder);
}

static bool fetch_once(File *file, bool *ret_was_link, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    Entry entry;
    const char *path = file->path + 1;
    g_string_truncate(file->content, 0);
    if (!path_is_plain(path))
        return fail(error, ERROR_INVALID, "file_path must name a file");
    if (!transfer_open(file->box->sandbox, GUEST_GET, "/", NULL, file->wait, &archive, error))
        return false;
    if (!ask_along(&archive, path) || !archive_get(&archive, &entry))
        return transfer_fail(&archive, "read", error);
    *ret_was_link = entry.kind == ENTRY_LINK;
    if (entry.kind == ENTRY_END)
        return true;
    bool is_file = entry.kind == ENTRY_FILE && g_strcmp0(path, entry.path) == 0;
    if (!is_file && !(*ret_was_link && path_is_within(path, entry.path)))
        return fail(error, ERROR_FORBIDDEN, "%s cannot be read, or is no regular file", file->path);
    g_autofree char *name = g_strdup(entry.path);
    if (!take_content(&archive, file->content))
        return errno == EFBIG ? fail(error, ERROR_INVALID, "%s is larger than %zu MiB. Use Bash",
                                     file->path, FILE_BYTES_MAX >> 20)
                              : transfer_fail(&archive, "read", error);
    if (*ret_was_link) {
        follow(file, name, file->content->str);
    } else {
        file->exists = true;
        file->mode = entry.mode;
    }
    return true;
}

/* It need not exist. */
static bool fetch(const Toolbox *toolbox, const json_t *input, File *file, GError **error)
{
    *file = (File){toolbox_open(toolbox, error), &toolbox->work->turn->caller->wait,
                   g_canonicalize_filename(json_get_text(input, "file_path"), toolbox->folder),
                   .mode = 0644, .content = g_string_new(NULL)};
    bool was_link = true;
    for (int links = 0; file->box && was_link; links++) {
        if (links > LINKS_MAX)
            return fail(error, ERROR_INVALID, "%s leads through too many links", file->path);
        if (!fetch_once(file, &was_link, error))
            return false;
    }
    return file->box != NULL;
}

static bool check_exists(const File *file, GError **error)
{
    return file->exists || fail(error, ERROR_NOT_FOUND,
                                "There is no file at %s. Bash can list a folder.", file->path);
}

char *builtin_read(const Toolbox *toolbox, const json_t *input, GError **error)
{
    g_auto(File) file = {0};
    if (!fetch(toolbox, input, &file, error) || !check_exists(&file, error))
        return NULL;
    /* The policy has seen only the name that the model gave. */
    g_autoptr(json_t) real = json_pack("{so}", "file_path", json_text(file.path));
    if (!toolbox_check_policy(toolbox, "Read", real, error))
        return NULL;
    return text_show(file.content, argument_count(input, "offset", 1),
                     argument_count(input, "limit", LINES_SHOWN),
                     MAX(toolbox->result_max, 2 * SHOWING_MARGIN) - SHOWING_MARGIN, error);
}

/* A stop does not cut this short, or a file could be written and never kept. */
static bool put(const File *file, const GString *content, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(file->box->sandbox, GUEST_PUT, "/", NULL, &wait_forever, &archive, error))
        return false;
    Entry entry = {ENTRY_FILE, file->mode, content->len, .path = file->path + 1};
    bool written = archive_put(&archive, &entry) &&
                   (!content->len || archive_put_chunk(&archive, content->str, content->len)) &&
                   archive_put_chunk(&archive, NULL, 0);
    return transfer_confirm(&archive, written, error);
}

/* `*ret_reason` is set if it was left out. */
static bool keep(const Toolbox *toolbox, const File *file, char **ret_reason, GError **error)
{
    const char *project = file->box->project;
    bool is_inside = path_is_within(file->path, project) && !g_str_equal(file->path, project);
    const char *path = is_inside ? file->path + strlen(project) + 1 : NULL;
    if (!path || !name_fits_draft(path)) {
        *ret_reason = g_strdup(path ? "part of a .git folder" : "outside the project");
        return true;
    }
    g_autoptr(GHashTable) paths = string_set_new();
    g_hash_table_add(paths, g_strdup(path));
    g_autoptr(json_t) kept = work_keep(toolbox->work, &(Selection){.only = paths}, error);
    *ret_reason =
        g_strdup(json_get_string(json_array_get(json_object_get(kept, "left_out"), 0), "reason"));
    return kept || fail_prefix(error, "%s is written, but could not be kept", file->path);
}

static char *store(const Toolbox *toolbox, const File *file, const GString *content, GError **error)
{
    g_autofree char *reason = NULL;
    if (!put(file, content, error) || !keep(toolbox, file, &reason, error))
        return NULL;
    return reason ? g_strdup_printf("Wrote %s. It is NOT in the draft: %s.", file->path, reason)
                  : g_strdup_printf("Wrote %s, and kept it in the draft.", file->path);
}

char *builtin_edit(const Toolbox *toolbox, const json_t *input, GError **error)
{
    g_auto(File) file = {0};
    if (!fetch(toolbox, input, &file, error) || !check_exists(&file, error))
        return NULL;
    bool is_for_all =
        json_get_flag(input, "replace_all") || json_has_string(input, "replace_all", "true");
    g_autoptr(GString) content =
        text_replace(file.content, json_get_text(input, "old_string"),
                     json_get_text(input, "new_string"), is_for_all, FILE_BYTES_MAX, error);
    return content ? store(toolbox, &file, content, error) : NULL;
}

char *builtin_write(const Toolbox *toolbox, const json_t *input, GError **error)
{
    g_auto(File) file = {0};
    if (!fetch(toolbox, input, &file, error))
        return NULL;
    g_autoptr(GString) content =
        text_with_endings_of(file.content, json_get_text(input, "content"));
    return store(toolbox, &file, content, error);
}
