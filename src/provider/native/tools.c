#include "provider/native/tools.h"

#include <fcntl.h>
#include <string.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "base/threads.h"
#include "policy/names.h"
#include "provider/native/view.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define CACHE_MAX 64
#define LINKS_MAX 40
#define DEPTH_MAX 8 /* Programs that name programs that name programs. */
#define FALLBACK_PATH "/usr/local/bin:/usr/bin:/bin"

/* What an installation needs beside its programs, by a file that marks its kind. */
static const struct {
    const char *marker;
    const char *const *parts;
} installations[] = {
    {".", STRV("bin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg")},
    {"shims", STRV("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d")},
    {"pkg/tool", STRV("pkg", "src", "go.env", "VERSION")}, /* Go */
    {"lib/modules", STRV("conf", "jmods", "release")},     /* A JDK */
    {"bin/m2.conf", STRV("boot", "conf/logging")},         /* Maven */
    {"conda-meta", STRV("ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu")},
};

/* Folders that the sandbox has its own of, or that hold anybody's anything. */
static const char *const reserved[] = {
    SANDBOX_PROJECT, SANDBOX_HOME, "/run/paddock", "/var/tmp", "/proc", "/sys", "/dev",
};
static const char *const shared[] = {"/tmp", "/opt", "/etc",  "/var", "/run",
                                     "/srv", "/mnt", "/home", NULL};

typedef struct {
    Tools *tools;
    View *view;
    char **caller;
    char *home;
    GPtrArray *private_folders; /* Real paths, the home folder among them. */
    GHashTable *scanned;
} Survey;

static guint64 change_time(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    return (guint64)status.st_ctim.tv_sec * 1000000000 + (guint64)status.st_ctim.tv_nsec;
}

static void consult(Survey *survey, const char *path)
{
    guint64 time = change_time(path);
    if (!g_hash_table_contains(survey->tools->consulted, path))
        g_hash_table_insert(survey->tools->consulted, g_strdup(path),
                            g_memdup2(&time, sizeof time));
}

static bool has(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

static bool is_reserved(const char *path)
{
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (path_is_within(path, reserved[i]))
            return true;
    return false;
}

static bool is_system(const Survey *survey, const char *real)
{
    return path_is_within(real, "/usr") && view_shows(survey->view, real);
}

/* Such a folder is never shown whole. */
static bool is_too_wide(const Survey *survey, const char *folder)
{
    for (guint i = 0; i < survey->private_folders->len; i++)
        if (path_is_within(survey->private_folders->pdata[i], folder))
            return true;
    return g_strv_contains(shared, folder) || has(folder, ".git");
}

/* Returns the real path, or NULL, and recreates inside each link on the way there. */
static char *resolve(Survey *survey, const char *path)
{
    g_autofree char *done = g_strdup("/");
    g_autofree char *rest = g_strdup(path);
    int links = 0;
    for (char *cursor = rest, *name; (name = strsep(&cursor, "/"));) {
        g_autofree char *next = g_canonicalize_filename(name, done);
        g_autofree char *link = g_file_read_link(next, NULL);
        if (is_reserved(next) || (link && ++links > LINKS_MAX))
            return NULL;
        if (!link) {
            g_free(done);
            done = g_steal_pointer(&next);
            continue;
        }
        if (!view_shows(survey->view, next) && !g_hash_table_contains(survey->view, next)) {
            view_add(survey->view, MOUNT_LINK, link, next);
            consult(survey, next);
        }
        if (*link == '/')
            done[1] = '\0';
        char *remaining = g_strconcat(link, "/", cursor, NULL);
        g_free(rest);
        cursor = rest = remaining;
    }
    return access(done, F_OK) == 0 ? g_steal_pointer(&done) : NULL;
}

static void hide_secrets_in(Survey *survey, const char *folder)
{
    consult(survey, folder);
    auto_closedir DIR *dir = opendir(folder);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *name = g_strconcat(path + 1, entry->d_type == DT_DIR ? "/" : "", NULL);
        /* A link shows nothing by itself, and a mount on it would land on its target. */
        if (entry->d_type == DT_LNK || g_str_equal(entry->d_name, ".") ||
            g_str_equal(entry->d_name, ".."))
            continue;
        if (entry->d_type == DT_SOCK || entry->d_type == DT_FIFO || name_is_credential(name))
            view_add(survey->view, MOUNT_HIDE, "", path);
    }
}

/* `real` is a real path. */
static void show(Survey *survey, const char *real)
{
    bool is_folder = g_file_test(real, G_FILE_TEST_IS_DIR);
    if (view_shows(survey->view, real) ||
        (is_folder ? is_too_wide(survey, real) : name_is_credential(real + 1)))
        return;
    view_add(survey->view, MOUNT_BIND_OPTIONAL, real, real);
    if (is_folder)
        hide_secrets_in(survey, real);
}

static void show_part(Survey *survey, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *real = has(folder, name) ? resolve(survey, path) : NULL;
    if (real)
        show(survey, real);
}

static void set_variable(Survey *survey, const char *name, const char *value)
{
    survey->tools->variables = g_environ_setenv(survey->tools->variables, name, value, TRUE);
}

/* cargo and rustc in ~/.cargo/bin are proxies for what rustup keeps elsewhere. */
static void show_rustup(Survey *survey)
{
    const char *set = g_environ_getenv(survey->caller, "RUSTUP_HOME");
    g_autofree char *folder = set ? g_strdup(set) : g_build_filename(survey->home, ".rustup", NULL);
    g_autofree char *real =
        folder[0] == '/' && has(folder, "toolchains") ? resolve(survey, folder) : NULL;
    if (!real)
        return;
    show_part(survey, real, "toolchains");
    show_part(survey, real, "settings.toml");
    /* It insists that these exist, even to run what is installed. */
    for (const char *const *name = STRV("update-hashes", "downloads", "tmp"); *name; name++) {
        g_autofree char *filler = g_build_filename(real, *name, ".empty", NULL);
        view_add(survey->view, MOUNT_TEXT, "", filler);
    }
    set_variable(survey, "RUSTUP_HOME", real);
}

/* Python finds what `pip install --user` installed by the home folder, which differs inside. */
static void link_user_packages(Survey *survey, const char *local)
{
    g_autofree char *lib = g_build_filename(local, "lib", NULL);
    g_autoptr(GDir) dir = g_dir_open(lib, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_prefix(name, "python"))
            g_hash_table_replace(
                survey->tools->home_files,
                g_strdup_printf(".local/lib/%s/site-packages/paddock-host.pth", name),
                g_strdup_printf("%s/%s/site-packages\n", lib, name));
}

static void show_installation(Survey *survey, const char *prefix)
{
    /* ~/.local/share is where desktop programs keep keyrings, cookies and logins. */
    bool is_local = g_str_has_suffix(prefix, "/.local");
    consult(survey, prefix);
    for (size_t i = 0; i < COUNT(installations); i++)
        if (has(prefix, installations[i].marker))
            for (const char *const *part = installations[i].parts; *part; part++)
                if (!is_local || !g_str_equal(*part, "share"))
                    show_part(survey, prefix, *part);
    if (is_local)
        link_user_packages(survey, prefix);
}

static bool is_bin(const char *folder)
{
    return g_strv_contains(STRV("bin", "sbin", "shims"), path_leaf(folder));
}

static void scan_folder(Survey *survey, const char *real, int depth);

static char *interpreter_of(const char *program)
{
    char line[256] = {0};
    auto_close int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || !g_str_has_prefix(line, "#!"))
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return *start == '/' ? g_strndup(start, strcspn(start, " \t\r\n")) : NULL;
}

/* A program that a link on PATH, or a script's first line, leads to. */
static void show_program(Survey *survey, const char *path, int depth)
{
    g_autofree char *real = depth < DEPTH_MAX ? resolve(survey, path) : NULL;
    if (!real || !g_file_test(real, G_FILE_TEST_IS_REGULAR) || access(real, X_OK) < 0)
        return;
    g_autofree char *folder = g_path_get_dirname(real);
    const char *packages = strstr(real, "/node_modules/");
    if (is_system(survey, real))
        return;
    if (packages) {
        g_autofree char *all = g_strndup(real, (size_t)(packages - real) + strlen("/node_modules"));
        show(survey, all);
    } else if (is_bin(folder)) {
        scan_folder(survey, folder, depth + 1);
    } else if (g_str_has_prefix(folder, "/opt/") || strstr(folder, "/.local/share/")) {
        show(survey, folder);
    }
    show(survey, real);
}

static void scan_program(Survey *survey, const char *path, bool in_system, int depth)
{
    show_program(survey, path, depth);
    g_autofree char *interpreter = in_system ? NULL : interpreter_of(path);
    if (!interpreter)
        return;
    /* A virtual environment's python is a link, and the packages lie beside the link. */
    g_autofree char *beside = g_path_get_dirname(interpreter);
    g_autofree char *real = is_bin(beside) ? resolve(survey, beside) : NULL;
    if (real && !view_shows(survey->view, real))
        scan_folder(survey, real, depth + 1);
    show_program(survey, interpreter, depth + 1);
}

static void scan_folder(Survey *survey, const char *real, int depth)
{
    if (depth >= DEPTH_MAX || !g_hash_table_add(survey->scanned, g_strdup(real)))
        return;
    bool in_system = is_system(survey, real);
    g_autofree char *prefix = g_path_get_dirname(real);
    show(survey, real);
    consult(survey, real);
    /* A version manager may be a git checkout. Any other is somebody's project. */
    if (is_bin(real) && !in_system && (!is_too_wide(survey, prefix) || has(prefix, "shims")))
        show_installation(survey, prefix);
    if (has(real, "rustup"))
        show_rustup(survey);

    auto_closedir DIR *dir = opendir(real);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        g_autofree char *path = g_build_filename(real, entry->d_name, NULL);
        if (entry->d_type == DT_LNK ||
            (!in_system && entry->d_type != DT_DIR && access(path, X_OK) == 0))
            scan_program(survey, path, in_system, depth);
    }
}

static void scan_path(Survey *survey)
{
    const char *search = g_environ_getenv(survey->caller, "PATH");
    g_auto(GStrv) entries = g_strsplit(search ? search : FALLBACK_PATH, ":", -1);
    g_autoptr(GString) inside = g_string_new(NULL);
    for (char **entry = entries; *entry; entry++) {
        if (**entry != '/')
            continue;
        consult(survey, *entry);
        g_autofree char *real = resolve(survey, *entry);
        if (!real)
            continue;
        scan_folder(survey, real, 0);
        g_string_append_printf(inside, "%s:", *entry);
    }
    g_string_append(inside, FALLBACK_PATH);
    set_variable(survey, "PATH", inside->str);
}

static Tools *survey_host(const char *const *caller_variables, const char *const *private_folders)
{
    Tools *tools = g_atomic_rc_box_new0(Tools);
    tools->home_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tools->consulted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(View) view = view_new();
    g_autoptr(GHashTable) scanned = string_set_new();
    g_autoptr(GPtrArray) hidden = string_list_new();
    g_autofree char *home = path_real(g_environ_getenv((char **)caller_variables, "HOME"));
    Survey survey = {tools,  view,   (char **)caller_variables, home ? home : "/root",
                     hidden, scanned};

    consult(&survey, "/etc");
    view_add_system(view);
    g_ptr_array_add(hidden, g_strdup(survey.home));
    for (const char *const *folder = private_folders; *folder; folder++)
        g_ptr_array_add(hidden, g_strdup(*folder));
    for (guint i = 0; i < hidden->len; i++)
        if (!g_hash_table_contains(view, hidden->pdata[i]))
            view_add(view, MOUNT_HIDE, "", hidden->pdata[i]);
    scan_path(&survey);
    view_encode(view, &tools->steps);
    return tools;
}

static bool is_current(const Tools *tools)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, tools->consulted);
    for (void *path, *time; g_hash_table_iter_next(&each, &path, &time);)
        if (change_time(path) != *(guint64 *)time)
            return false;
    return true;
}

Tools *tools_get(const char *const *caller_variables, const char *const *private_folders)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static GHashTable *cache;

    g_autoptr(GString) key = g_string_new(NULL);
    for (const char *const *name = STRV("PATH", "HOME", "RUSTUP_HOME"); *name; name++) {
        const char *value = g_environ_getenv((char **)caller_variables, *name);
        g_string_append_printf(key, "%s\n", value ? value : "");
    }
    for (const char *const *folder = private_folders; *folder; folder++)
        g_string_append_printf(key, "%s\n", *folder);

    LOCKED(&lock);
    if (!cache)
        cache = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tools_unref);
    Tools *tools = g_hash_table_lookup(cache, key->str);
    if (!tools || !is_current(tools)) {
        if (g_hash_table_size(cache) >= CACHE_MAX)
            g_hash_table_remove_all(cache);
        tools = survey_host(caller_variables, private_folders);
        g_hash_table_replace(cache, g_strdup(key->str), tools);
    }
    return g_atomic_rc_box_acquire(tools);
}

static void tools_clear(void *data)
{
    Tools *tools = data;
    buffer_clear(&tools->steps);
    g_strfreev(tools->variables);
    g_hash_table_unref(tools->home_files);
    g_hash_table_unref(tools->consulted);
}

void tools_unref(Tools *tools)
{
    g_atomic_rc_box_release_full(tools, tools_clear);
}
