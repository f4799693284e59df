#include "provider/native/survey.h"

#include <limits.h>
#include <string.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "policy/names.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define LINKS_MAX 40

/* Deep enough for installs/nodejs/VERSION/etc/npmrc. */
#define SEARCH_DEPTH 4

/* The sandbox has its own of these. */
static const char *const reserved[] = {
    SANDBOX_PROJECT, SANDBOX_HOME, "/run/paddock", "/var/tmp", "/proc", "/sys", "/dev",
};

/* Beyond this many in one folder that has to be shown entry by entry, only programs are. */
#define LOOSE_FILES_MAX 256

/* These hold packages as they were published: large, and with no secret of the user's below their
 * top. */
static const char *const published[] = {"lib",   "lib32",        "lib64",  "libexec", "include",
                                        "share", "node_modules", "Cellar", NULL};

Survey *survey_new(void)
{
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){view_new(), string_list_new(), string_map_new(), string_set_new(),
                       string_map_new()};
    survey_consult(survey, "/etc");
    view_add_system(survey->view);
    return survey;
}

void survey_free(Survey *survey)
{
    g_hash_table_unref(survey->view);
    g_ptr_array_unref(survey->private_folders);
    g_hash_table_unref(survey->consulted);
    g_hash_table_unref(survey->shown);
    g_hash_table_unref(survey->followed);
    g_free(survey);
}

void survey_keep_private(Survey *survey, const char *folder)
{
    char *real = path_real(folder);
    if (real && !g_hash_table_contains(survey->view, real))
        view_add(survey->view, MOUNT_HIDE, "", real);
    if (real)
        g_ptr_array_add(survey->private_folders, real);
}

static guint64 change_time(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    return (guint64)status.st_ctim.tv_sec * 1000000000 + (guint64)status.st_ctim.tv_nsec;
}

void survey_consult(Survey *survey, const char *path)
{
    guint64 time = change_time(path);
    if (!g_hash_table_contains(survey->consulted, path))
        g_hash_table_insert(survey->consulted, g_strdup(path), g_memdup2(&time, sizeof time));
}

bool survey_is_current(GHashTable *consulted)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, consulted);
    for (void *path, *time; g_hash_table_iter_next(&each, &path, &time);)
        if (change_time(path) != *(guint64 *)time)
            return false;
    return true;
}

static bool is_reserved(const char *path)
{
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (path_is_within(path, reserved[i]))
            return true;
    return false;
}

/* A link's text, "" for anything else that exists, or NULL. The hundreds of links on a PATH pass
 * through the same few folders, and an engine's first sandbox waits for all of them. */
static const char *follow(Survey *survey, const char *path)
{
    char text[PATH_MAX];
    char *link = g_hash_table_lookup(survey->followed, path);
    if (link || is_reserved(path))
        return link;
    ssize_t size = readlink(path, text, sizeof text);
    if (size < 0 && errno != EINVAL)
        return NULL;
    link = g_strndup(text, (size_t)MAX(size, 0));
    g_hash_table_insert(survey->followed, g_strdup(path), link);
    if (*link && !view_shows(survey->view, path) && !g_hash_table_contains(survey->view, path)) {
        view_add(survey->view, MOUNT_LINK, link, path);
        survey_consult(survey, path);
    }
    return link;
}

char *survey_resolve(Survey *survey, const char *path)
{
    g_autoptr(GString) done = g_string_new(NULL); /* Empty at the root. */
    g_autofree char *rest = g_strdup(path);
    int links = 0;
    for (char *cursor = rest, *name; (name = strsep(&cursor, "/"));) {
        size_t parent = done->len;
        if (g_str_equal(name, "..") && parent)
            g_string_truncate(done, (size_t)(strrchr(done->str, '/') - done->str));
        if (g_strv_contains(STRV("", ".", ".."), name))
            continue;
        const char *link = follow(survey, g_string_append(g_string_append_c(done, '/'), name)->str);
        if (!link || (*link && ++links > LINKS_MAX))
            return NULL;
        if (!*link)
            continue;
        g_string_truncate(done, *link == '/' ? 0 : parent);
        char *remaining = g_strconcat(link, "/", cursor, NULL);
        g_free(rest);
        cursor = rest = remaining;
    }
    return g_strdup(done->len ? done->str : "/");
}

bool folder_is_shared(const char *folder)
{
    return g_strv_contains(
        STRV("/", "/tmp", "/opt", "/etc", "/var", "/run", "/srv", "/mnt", "/home"), folder);
}

static bool is_too_wide(const Survey *survey, const char *folder)
{
    for (guint i = 0; i < survey->private_folders->len; i++)
        if (path_is_within(survey->private_folders->pdata[i], folder))
            return true;
    return folder_is_shared(folder);
}

static mode_t type_of(const char *path, const struct dirent *entry)
{
    struct stat status = {0};
    if (entry->d_type != DT_UNKNOWN)
        return DTTOIF(entry->d_type);
    lstat(path, &status);
    return status.st_mode & S_IFMT;
}

static const struct dirent *next_entry(DIR *dir)
{
    const struct dirent *entry = dir ? readdir(dir) : NULL;
    while (entry && !path_is_plain(entry->d_name))
        entry = readdir(dir);
    return entry;
}

static bool has_password_in_remote(Survey *survey, const char *git_dir)
{
    g_autofree char *file = g_build_filename(git_dir, "config", NULL);
    g_autofree char *config = NULL;
    survey_consult(survey, file);
    return g_file_get_contents(file, &config, NULL, NULL) &&
           g_regex_match_simple("https?://[^/\\s]*@|extraheader", config,
                                G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* A socket is a way out even on a read-only mount. A link shows nothing by itself. Deeper down a
 * .git is mostly a plugin's public clone, not worth a mount for each of its siblings. */
static bool is_secret(Survey *survey, const char *path, mode_t type, int depth)
{
    g_autofree char *item = g_strconcat(path + 1, S_ISDIR(type) ? "/" : "", NULL);
    if (!S_ISDIR(type) && !S_ISREG(type))
        return !S_ISLNK(type);
    if (g_str_equal(path_leaf(path), ".git"))
        return depth == 0 || has_password_in_remote(survey, path);
    return name_is_credential(item);
}

static bool is_searched(const char *folder, int depth)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autofree char *go_tools = g_build_filename(parent, "../pkg/tool", NULL);
    return depth == 0 || (depth <= SEARCH_DEPTH && !g_strv_contains(published, path_leaf(parent)) &&
                          !g_str_equal(path_leaf(folder), ".git") && access(go_tools, F_OK) < 0);
}

static bool holds_secret(Survey *survey, const char *folder, int depth)
{
    if (!is_searched(folder, depth))
        return false;
    survey_consult(survey, folder);
    auto_closedir DIR *dir = opendir(folder);
    for (const struct dirent *entry; (entry = next_entry(dir));) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        mode_t type = type_of(path, entry);
        if (is_secret(survey, path, type, depth) ||
            (S_ISDIR(type) && holds_secret(survey, path, depth + 1)))
            return true;
    }
    return false;
}

/* A folder with a secret in it is shown entry by entry. Covering the secret would not do: when the
 * host saves a new version by rename, the kernel takes the cover away. */
static void show_folder(Survey *survey, const char *folder, int depth)
{
    if (!holds_secret(survey, folder, depth)) {
        view_add(survey->view, MOUNT_BIND_OPTIONAL, folder, folder);
        return;
    }
    auto_closedir DIR *dir = opendir(folder);
    int loose = 0;
    for (const struct dirent *entry; (entry = next_entry(dir));) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *link = g_file_read_link(path, NULL);
        mode_t type = type_of(path, entry);
        if (is_secret(survey, path, type, depth) ||
            (S_ISREG(type) && access(path, X_OK) < 0 && ++loose > LOOSE_FILES_MAX))
            continue;
        if (S_ISDIR(type))
            show_folder(survey, path, depth + 1);
        else
            view_add(survey->view, link ? MOUNT_LINK : MOUNT_BIND_OPTIONAL, link ? link : path,
                     path);
    }
}

void survey_show(Survey *survey, const char *real)
{
    if (view_shows(survey->view, real) || !g_hash_table_add(survey->shown, g_strdup(real)))
        return;
    if (g_file_test(real, G_FILE_TEST_IS_REGULAR) && !name_is_credential(real + 1))
        view_add(survey->view, MOUNT_BIND_OPTIONAL, real, real);
    else if (g_file_test(real, G_FILE_TEST_IS_DIR) && !is_too_wide(survey, real))
        show_folder(survey, real, 0);
}

void survey_show_part(Survey *survey, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *real = access(path, F_OK) == 0 ? survey_resolve(survey, path) : NULL;
    if (real)
        survey_show(survey, real);
}
