#include "repo/intent.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "repo/lock.h"
#include "repo/trees.h"
#include "wire/scope.h"
#include "wire/tree.h"

/* Each file in this folder is a record, of strings that end in NUL: UNDER_WAY or DONE, the user's
 * folder, and then two for each step, its deed followed by its stamp, and its path. The staging
 * folder is named after the file. */
#define RECORDS "applies"
#define UNDER_WAY "0"
#define DONE "1"

static bool is_absence(void)
{
    return errno == ENOENT || errno == ENOTDIR;
}

bool path_status(int root, const char *path, struct stat *ret)
{
    *ret = (struct stat){0};
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    return (parent >= 0 && fstatat(parent, path_leaf(path), ret, AT_SYMLINK_NOFOLLOW) == 0) ||
           is_absence();
}

char *file_stamp(const struct stat *status)
{
    return g_strdup_printf("%ju %jd %jd.%ld", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                           (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

static bool move(int from_root, const char *from, int to_root, const char *to, unsigned flags)
{
    auto_close int source = tree_open_parent(from_root, from, PARENTS_EXIST);
    auto_close int target = source >= 0 ? tree_open_parent(to_root, to, PARENTS_EXIST) : -1;
    return target >= 0 && renameat2(source, path_leaf(from), target, path_leaf(to), flags) == 0;
}

bool intent_move_in(const Intent *intent, const char *staged, const char *path, unsigned flags)
{
    return move(intent->staging, staged, intent->root, path, flags);
}

bool intent_move_out(const Intent *intent, const char *path, const char *staged)
{
    return move(intent->root, path, intent->staging, staged, 0);
}

static bool remove_at(const Intent *intent, const char *path, int flags)
{
    auto_close int parent = tree_open_parent(intent->root, path, PARENTS_EXIST);
    return (parent >= 0 && unlinkat(parent, path_leaf(path), flags) == 0) || is_absence();
}

/* One that holds something, or is not ours to remove, is no failure. */
static bool remove_if_empty(const Intent *intent, const char *folder)
{
    return remove_at(intent, folder, AT_REMOVEDIR) || errno == ENOTEMPTY || errno == EEXIST ||
           errno == EACCES || errno == EPERM || errno == EBUSY || errno == EROFS;
}

/* If the user has put something in its place since a crash, it comes back beside that. */
static bool bring_back(const Intent *intent, const Step *step)
{
    struct stat old, now;
    if (!path_status(intent->staging, step->aside, &old) ||
        !path_status(intent->root, step->path, &now))
        return false;
    if (!old.st_mode)
        return true;
    g_autofree char *path =
        g_strconcat(step->path, now.st_mode ? path_leaf(intent->staging_folder) : "", NULL);
    auto_close int parent = tree_open_parent(intent->root, path, PARENTS_CREATE);
    return parent >= 0 && intent_move_in(intent, step->aside, path, 0);
}

/* It goes by what is there, so the step need not have been taken, and may have been undone. */
static bool undo(const Intent *intent, const Step *step)
{
    if (step->deed == DEED_FOLDER)
        return remove_if_empty(intent, step->path);
    struct stat now;
    if (!path_status(intent->root, step->path, &now))
        return false;
    g_autofree char *stamp = file_stamp(&now);
    if (!g_str_equal(stamp, step->stamp))
        return bring_back(intent, step);
    if (step->deed == DEED_ADD)
        return remove_at(intent, step->path, 0);
    g_autofree char *staged = g_build_filename(STAGED_FILES, step->path, NULL);
    return intent_move_in(intent, staged, step->path, 0) ||
           (errno == ENOENT && intent_move_in(intent, step->aside, step->path, 0));
}

/* The folders above the steps, or above the removals alone, each before what it holds. */
static GPtrArray *list_folders(const Intent *intent, bool of_removals)
{
    g_autoptr(GHashTable) paths = string_set_new();
    for (guint i = 0; i < intent->steps->len; i++) {
        const Step *step = intent->steps->pdata[i];
        if (!of_removals || step->deed == DEED_REMOVE)
            g_hash_table_add(paths, g_strdup(step->path));
    }
    g_autoptr(GHashTable) folders = paths_ancestors(paths);
    return string_set_sorted(folders);
}

/* Some file systems cannot sync a folder, and one that may not be read cannot be opened for it. */
static bool sync_folder(int root, const char *path)
{
    g_autofree char *inside = g_build_filename(path, "file", NULL);
    auto_close int place = tree_open_parent(root, inside, PARENTS_EXIST);
    auto_close int fd = place >= 0 ? openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return (fd >= 0 && fsync(fd) == 0) || is_absence() || errno == EINVAL || errno == EACCES;
}

static bool sync_steps(const Intent *intent, GError **error)
{
    g_autoptr(GPtrArray) folders = list_folders(intent, false);
    for (guint i = 0; intent->steps->len && i < folders->len; i++)
        if (!sync_folder(intent->root, folders->pdata[i]))
            return fail_errno(error, "cannot write %s/%s", intent->folder,
                              (char *)folders->pdata[i]);
    return true;
}

bool intent_take_back(Intent *intent, GError **error)
{
    for (guint i = intent->steps->len; i-- > 0;) {
        const Step *step = intent->steps->pdata[i];
        if (!undo(intent, step))
            return fail_errno(error, "cannot put back %s", step->path);
    }
    /* Or a power cut could undo this, and yet take the record. */
    intent->may_be_cleared = sync_steps(intent, NULL);
    return true;
}

/* As git does when it has deleted a file. This comes last, because it cannot be taken back. */
static bool prune(const Intent *intent)
{
    g_autoptr(GPtrArray) folders = list_folders(intent, true);
    for (guint i = folders->len; i-- > 1;)
        if (!remove_if_empty(intent, folders->pdata[i]))
            return false;
    return true;
}

void intent_free(Intent *intent)
{
    if (!intent)
        return;
    if (intent->may_be_cleared && (!intent->is_done || prune(intent)) &&
        folder_remove(intent->staging_folder, NULL))
        unlink(intent->record);
    close_fd(&intent->root);
    close_fd(&intent->staging);
    g_ptr_array_unref(intent->steps);
    g_free(intent->record);
    g_free(intent->folder);
    g_free(intent->staging_folder);
    g_free(intent);
}

static void step_free(void *data)
{
    g_autofree Step *step = data;
    g_free(step->path);
    g_free(step->stamp);
    g_free(step->aside);
}

static void add_step(Intent *intent, Deed deed, const char *path, const char *stamp)
{
    Step step = {deed, g_strdup(path), g_strdup(stamp),
                 g_strdup_printf("old-%u", intent->steps->len)};
    g_ptr_array_add(intent->steps, g_memdup2(&step, sizeof step));
}

void intent_add(Intent *intent, Deed deed, const char *path, const struct stat *fresh)
{
    g_autofree char *stamp = fresh ? file_stamp(fresh) : g_strdup("");
    add_step(intent, deed, path, stamp);
}

static Intent *intent_of(const char *record, const char *folder)
{
    Intent *intent = g_new(Intent, 1);
    *intent = (Intent){
        .record = g_strdup(record),
        .folder = g_strdup(folder),
        .staging_folder = g_strconcat(folder, "/" SCRATCH_PREFIX, path_leaf(record), NULL),
        .root = -1,
        .staging = -1,
        .steps = g_ptr_array_new_with_free_func(step_free),
    };
    return intent;
}

static bool open_folders(Intent *intent)
{
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    return (intent->root = open(intent->folder, flags)) >= 0 &&
           (intent->staging = open(intent->staging_folder, flags | O_NOFOLLOW)) >= 0;
}

static GString *describe(const Intent *intent)
{
    GString *records = g_string_new(NULL);
    string_append_record(records, UNDER_WAY);
    string_append_record(records, intent->folder);
    for (guint i = 0; i < intent->steps->len; i++) {
        const Step *step = intent->steps->pdata[i];
        string_append_record(g_string_append_c(records, (char)step->deed), step->stamp);
        string_append_record(records, step->path);
    }
    return records;
}

/* In place and without truncating, so that a write which is cut short leaves the folder's name.
 * Returns the descriptor, to be synced. */
static int write_record(const Intent *intent, const char *text, size_t size)
{
    auto_close int fd = open(intent->record, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && io_write(fd, text, size, &wait_forever) ? steal_fd(&fd) : -1;
}

Intent *intent_new(const char *state, const char *folder, GError **error)
{
    g_autofree char *record = g_build_filename(state, RECORDS, "XXXXXX", NULL);
    auto_close int fd = g_mkstemp_full(record, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0) {
        fail_errno(error, "cannot write in %s/" RECORDS, state);
        return NULL;
    }
    g_autoptr(Intent) intent = intent_of(record, folder);
    g_autoptr(GString) records = describe(intent);
    intent->may_be_cleared = true;
    if (!io_write(fd, records->str, records->len, &wait_forever))
        fail_errno(error, "cannot write %s", record);
    else if (mkdir(intent->staging_folder, 0700) < 0 || !open_folders(intent))
        fail_errno(error, "cannot create a folder in %s", folder);
    else
        return g_steal_pointer(&intent);
    return NULL;
}

bool intent_declare(Intent *intent, GError **error)
{
    g_autoptr(GString) records = describe(intent);
    g_autofree char *parent = g_path_get_dirname(intent->record);
    auto_close int fd = write_record(intent, records->str, records->len);
    auto_close int folder = fd >= 0 ? folder_open(parent, NULL) : -1;
    if (folder < 0 || fsync(fd) < 0 || fsync(folder) < 0)
        return fail_errno(error, "cannot write %s", intent->record);
    intent->may_be_cleared = false;
    return true;
}

bool intent_conclude(Intent *intent, GError **error)
{
    if (!sync_steps(intent, error))
        return false;
    auto_close int fd = write_record(intent, DONE, strlen(DONE));
    intent->is_done = intent->may_be_cleared = fd >= 0;
    return (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "cannot write %s", intent->record);
}

/* A step that was written only in part lacks its last NUL. No step had been taken by then. */
static Intent *parse(const char *record, const GString *records)
{
    gsize at = 0;
    const char *progress = string_next_record(records, &at);
    const char *folder = string_next_record(records, &at);
    Intent *intent = intent_of(record, folder ? folder : "");
    intent->is_done = g_strcmp0(progress, DONE) == 0;
    for (const char *head, *path; (head = string_next_record(records, &at)) && *head &&
                                  (path = string_next_record(records, &at)) && at <= records->len;)
        add_step(intent, (Deed)*head, path, head + 1);
    return intent;
}

/* Without its staging folder it had not begun, or was over, or the user has given it up. But a
 * project's folder that is missing may be on a disk that is not mounted yet. */
static bool settle(Intent *intent, GError **error)
{
    if (open_folders(intent)) {
        intent->may_be_cleared = intent->is_done;
        return intent->is_done || intent_take_back(intent, error);
    }
    if (!is_absence())
        return intent->is_done || fail_errno(error, "cannot open %s", intent->staging_folder);
    if (intent->root >= 0 || intent->is_done || !intent->steps->len)
        unlink(intent->record);
    return true;
}

/* It fails only if the record may be of `folder`, and so never if that is NULL. */
static bool settle_record(const char *record, const char *folder, GError **error)
{
    g_autofree char *text = NULL;
    gsize size;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(record, &text, &size, &cause))
        return !folder || fail(error, ERROR_FAILED, "%s", cause->message);
    g_autoptr(Intent) intent = parse(record, &(GString){text, size});
    if (settle(intent, &cause) || g_strcmp0(intent->folder, folder) != 0)
        return true;
    return fail(error, cause->code,
                "an earlier draft was applied only in part, and cannot be taken back: %s. What it "
                "replaced is in %s. Delete that folder to go on without it",
                cause->message, intent->staging_folder);
}

static bool settle_all(const char *records, const char *folder, GError **error)
{
    auto_closedir DIR *dir = opendir(records);
    if (!dir)
        return fail_errno(error, "cannot open %s", records);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        g_autofree char *record = g_build_filename(records, entry->d_name, NULL);
        if (*entry->d_name != '.' && !settle_record(record, folder, error))
            return false;
    }
    return true;
}

int intents_lock(const char *state, const char *folder, const Wait *wait, GError **error)
{
    g_autofree char *records = g_build_filename(state, RECORDS, NULL);
    auto_close int lock = folder_make(records, error) ? folder_lock(records, wait, error) : -1;
    return lock >= 0 && settle_all(records, folder, error) ? steal_fd(&lock) : -1;
}

void intents_recover(const char *state)
{
    g_autofree char *records = g_build_filename(state, RECORDS, NULL);
    Wait no_time = wait_for(0, -1);
    auto_close int lock = folder_lock(records, &no_time, NULL);
    if (lock >= 0)
        settle_all(records, NULL, NULL);
}
