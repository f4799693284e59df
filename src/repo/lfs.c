#include "repo/lfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>

#include "wire/scope.h"
#include "wire/tree.h"

#define POINTER_MAX 1024
#define VERSION_LINE "version https://git-lfs.github.com/spec/v1\n"
#define OID_LABEL "oid sha256:"
#define OID_LENGTH 64
#define ATTRIBUTE "filter=lfs"
#define ATTRIBUTES_MAX (1 << 20)

bool lfs_is_installed(void)
{
    g_autofree char *program = program_find("git-lfs", g_getenv("PATH"));
    return program != NULL;
}

char *lfs_store(const Repo *repo, LfsStore which)
{
    return which == LFS_LENT ? g_build_filename(repo->mirror, "objects/lfs/objects", NULL)
                             : g_build_filename(repo->drafts, "lfs/objects", NULL);
}

bool lfs_is_used(const Repo *repo)
{
    g_autofree char *lent = lfs_store(repo, LFS_LENT);
    g_autofree char *private = lfs_store(repo, LFS_PRIVATE);
    return access(lent, F_OK) == 0 || access(private, F_OK) == 0;
}

char *lfs_object_path(const char *store, const char *oid)
{
    return g_strdup_printf("%s/%.2s/%.2s/%s", store, oid, oid + 2, oid);
}

char *lfs_find_in(const char *const *stores, const char *oid)
{
    for (; *stores; stores++) {
        g_autofree char *path = lfs_object_path(*stores, oid);
        if (access(path, R_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *lfs_find(const Repo *repo, const char *oid)
{
    g_autofree char *lent = lfs_store(repo, LFS_LENT);
    g_autofree char *private = lfs_store(repo, LFS_PRIVATE);
    return lfs_find_in(STRV(lent, private), oid);
}

static bool copy_content(int from, int to)
{
    ssize_t sent;
    for (off_t at = 0; (sent = sendfile(to, from, &at, 1 << 30)) > 0;)
        continue;
    return sent == 0;
}

static bool add_from(const char *store, const char *oid, int from, GError **error)
{
    g_autofree char *path = lfs_object_path(store, oid);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    if (!folder_make(folder, error))
        return false;
    auto_close int to = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0644);
    auto_close int parent = folder_open(folder, NULL);
    if (to >= 0 && copy_content(from, to) && fsync(to) == 0 && rename(temporary, path) == 0 &&
        fsync(parent) == 0)
        return true;
    fail_errno(error, "cannot write %s", path);
    unlink(temporary);
    return false;
}

bool lfs_add(const char *store, const char *oid, const char *file, GError **error)
{
    auto_close int from = open(file, O_RDONLY | O_CLOEXEC);
    return from >= 0 ? add_from(store, oid, from, error)
                     : fail_errno(error, "cannot read %s", file);
}

bool lfs_link(const char *store, const char *oid, const char *file, GError **error)
{
    g_autofree char *path = lfs_object_path(store, oid);
    g_autofree char *folder = g_path_get_dirname(path);
    return folder_make(folder, error) && (symlink(file, path) == 0 || errno == EEXIST ||
                                          fail_errno(error, "cannot write %s", path));
}

/* One with extensions is not taken for a pointer: only their programs could give its content. */
static char *parse_pointer(const char *text, size_t size)
{
    size_t before = strlen(VERSION_LINE OID_LABEL);
    if (size > POINTER_MAX || size < before + OID_LENGTH ||
        memcmp(text, VERSION_LINE OID_LABEL, before) != 0)
        return NULL;
    g_autofree char *oid = g_strndup(text + before, OID_LENGTH);
    return strlen(oid) == OID_LENGTH && git_is_id(oid) ? g_steal_pointer(&oid) : NULL;
}

GHashTable *lfs_read_pointers(const Git *git, const GString *ids, GError **error)
{
    g_autoptr(GHashTable) pointers = string_map_new();
    if (!ids->len)
        return g_steal_pointer(&pointers);
    g_autoptr(GString) sizes =
        git_output(git, STRV("cat-file", "--batch-check=%(objectsize) %(objectname)"),
                   &(GitIo){.input = ids}, error);
    if (!sizes)
        return NULL;
    g_autoptr(GString) small = g_string_new(NULL);
    for (char *rest = sizes->str, *line; (line = strsep(&rest, "\n")) && *line;)
        if (g_ascii_strtoull(line, &line, 10) <= POINTER_MAX && git_is_id(line + 1))
            g_string_append_printf(small, "%s\n", line + 1);
    g_autoptr(GString) blobs =
        git_output(git, STRV("cat-file", "--batch=%(objectsize) %(objectname)"),
                   &(GitIo){.input = small}, error);
    /* Each is such a line, its content, and a newline. */
    for (char *at = blobs ? blobs->str : NULL; at && at < blobs->str + blobs->len;) {
        size_t size = g_ascii_strtoull(at, &at, 10);
        const char *id = strsep(&at, "\n") + 1;
        char *oid = parse_pointer(at, size);
        if (oid)
            g_hash_table_replace(pointers, g_strdup(id), oid);
        at += size + 1;
    }
    return blobs ? g_steal_pointer(&pointers) : NULL;
}

/* Takes out of any table by path what the attributes do not put in LFS. */
static bool keep_tracked(const Git *git, GHashTable *paths, GError **error)
{
    g_autoptr(GString) questions = paths_as_records(paths);
    g_autoptr(GString) answers = git_output(git, STRV("check-attr", "-z", "--stdin", "filter"),
                                            &(GitIo){.input = questions}, error);
    const char *path;
    for (gsize at = 0; answers && (path = string_next_record(answers, &at));) {
        string_next_record(answers, &at);
        if (g_strcmp0(string_next_record(answers, &at), "lfs") != 0)
            g_hash_table_remove(paths, path);
    }
    return answers != NULL;
}

static Listing *list_tracked(const Repo *repo, const char *tree, const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    GitIo search = {.may_say_no = true};
    if (!git_run(&git, STRV("grep", "-q", "-F", ATTRIBUTE, tree, "--", "*.gitattributes"), &search,
                 error))
        return NULL;
    if (search.said_no)
        return listing_new();
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch)
        return NULL;
    /* With no files in the work tree, git reads the attributes from the index. */
    g_autofree char *index = g_build_filename(scratch->path, "index", NULL);
    git.index = index;
    git.work_tree = scratch->path;
    g_autoptr(Listing) files =
        git_run(&git, STRV("read-tree", tree), NULL, error) ? index_list(&git, error) : NULL;
    return files && keep_tracked(&git, files, error) ? g_steal_pointer(&files) : NULL;
}

GHashTable *lfs_read_listing(const Git *git, Listing *files, GError **error)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *blob; g_hash_table_iter_next(&each, NULL, &blob);)
        if (S_ISREG(((Blob *)blob)->mode))
            g_string_append_printf(ids, "%s\n", ((Blob *)blob)->id);
    g_autoptr(GHashTable) pointers = lfs_read_pointers(git, ids, error);
    GHashTable *oids = pointers ? string_map_new() : NULL;
    g_hash_table_iter_init(&each, files);
    for (void *path, *blob; oids && g_hash_table_iter_next(&each, &path, &blob);) {
        const char *oid = g_hash_table_lookup(pointers, ((Blob *)blob)->id);
        if (oid)
            g_hash_table_replace(oids, g_strdup(path), g_strdup(oid));
    }
    return oids;
}

GHashTable *lfs_list(const Repo *repo, const char *tree, const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    g_autoptr(Listing) files = list_tracked(repo, tree, wait, error);
    return files ? lfs_read_listing(&git, files, error) : NULL;
}

/* A file that is open, with its first bytes. */
typedef struct {
    int fd;
    GString *start;
} Opened;

static void opened_clear(Opened *opened)
{
    close_fd(&opened->fd);
    if (opened->start)
        g_string_free(opened->start, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Opened, opened_clear)

/* `start` stays NULL unless it is a regular file, reached through no link. */
static bool open_regular(Opened *opened, int root, const char *path, size_t most, GError **error)
{
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    struct stat status;
    if (parent < 0 || fstatat(parent, path_leaf(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENOTDIR || !path_is_plain(path) ||
               fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return true;
    size_t size = MIN(most, (size_t)status.st_size);
    opened->start = g_string_sized_new(size);
    opened->fd = openat(parent, path_leaf(path), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    ssize_t got = opened->fd < 0 ? -1 : pread(opened->fd, opened->start->str, size, 0);
    if (got < 0)
        return fail_errno(error, "cannot read %s", path);
    g_string_set_size(opened->start, (gsize)got);
    return true;
}

bool lfs_smudge(const char *const *stores, const char *folder, GHashTable *paths, GError **error)
{
    auto_close int root = folder_open(folder, error);
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; root >= 0 && g_hash_table_iter_next(&each, &path, NULL);) {
        g_auto(Opened) file = {-1};
        if (!open_regular(&file, root, path, POINTER_MAX + 1, error))
            return false;
        g_autofree char *oid = file.start ? parse_pointer(file.start->str, file.start->len) : NULL;
        g_autofree char *object = oid ? lfs_find_in(stores, oid) : NULL;
        auto_close int content = object ? open(object, O_RDONLY | O_CLOEXEC) : -1;
        if (!object)
            g_hash_table_iter_remove(&each);
        else if (content < 0 || ftruncate(file.fd, 0) < 0 || !copy_content(content, file.fd))
            return fail_errno(error, "cannot write %s", (char *)path);
    }
    return root >= 0;
}

bool lfs_smudge_tracked(const Repo *repo, const Git *git, const char *folder, GHashTable *paths,
                        GError **error)
{
    g_autofree char *lent = lfs_store(repo, LFS_LENT);
    g_autofree char *private = lfs_store(repo, LFS_PRIVATE);
    return keep_tracked(git, paths, error) && lfs_smudge(STRV(lent, private), folder, paths, error);
}

/* Whether a .gitattributes above any of the paths speaks of LFS. */
static bool is_named_above(int root, GHashTable *paths, bool *ret, GError **error)
{
    g_autoptr(GHashTable) folders = paths_ancestors(paths);
    *ret = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *folder; !*ret && g_hash_table_iter_next(&each, &folder, NULL);) {
        g_autofree char *path = g_build_filename(folder, ".gitattributes", NULL);
        g_auto(Opened) rules = {-1};
        if (!open_regular(&rules, root, path, ATTRIBUTES_MAX, error))
            return false;
        *ret = rules.start && strstr(rules.start->str, ATTRIBUTE);
    }
    return true;
}

static bool clean_file(const Repo *repo, int root, const char *path, GError **error)
{
    g_auto(Opened) file = {-1};
    if (!open_regular(&file, root, path, POINTER_MAX + 1, error))
        return false;
    /* Like git-lfs, we leave alone a file that is empty or is a pointer already. */
    const GString *start = file.start;
    if (!start || !start->len ||
        (start->len <= POINTER_MAX && g_str_has_prefix(start->str, VERSION_LINE)))
        return true;
    g_autoptr(GMappedFile) content = g_mapped_file_new_from_fd(file.fd, FALSE, error);
    if (!content)
        return false;
    gsize size = g_mapped_file_get_length(content);
    g_autofree char *oid = g_compute_checksum_for_data(
        G_CHECKSUM_SHA256, (const guchar *)g_mapped_file_get_contents(content), size);
    g_autofree char *known = lfs_find(repo, oid);
    g_autofree char *store = lfs_store(repo, LFS_PRIVATE);
    return (known || add_from(store, oid, file.fd, error)) &&
           ((ftruncate(file.fd, 0) == 0 &&
             dprintf(file.fd, VERSION_LINE OID_LABEL "%s\nsize %zu\n", oid, size) > 0) ||
            fail_errno(error, "cannot store %s", path));
}

bool lfs_clean(const Repo *repo, const Git *git, GHashTable *paths, GError **error)
{
    auto_close int root = folder_open(git->work_tree, error);
    bool is_named;
    if (root < 0 || !is_named_above(root, paths, &is_named, error))
        return false;
    if (!is_named || !(lfs_is_used(repo) || lfs_is_installed()))
        return true;
    g_autoptr(GHashTable) tracked = string_set_new();
    string_set_add_all(tracked, paths);
    if (!keep_tracked(git, tracked, error))
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, tracked);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (!clean_file(repo, root, path, error))
            return false;
    return true;
}
