#include "provider/native/tools.h"

#include <fcntl.h>
#include <string.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "base/threads.h"
#include "base/variables.h"
#include "provider/native/survey.h"
#include "wire/scope.h"

#define CACHE_MAX 64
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
    {"Cellar", STRV("Cellar", "opt")},                     /* Homebrew */
    {"conda-meta", STRV("ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu")},
};

typedef struct {
    Tools *tools;
    Survey *survey;
    const MachineSpec *spec;
    char *home, *local, *data; /* The real paths of ~, ~/.local and ~/.local/share, or NULL. */
    GHashTable *scanned;
    bool names_project; /* Something that is shown may lead to the project by its host path. */
} Search;

static bool has(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

static const char *variable(const MachineSpec *spec, const char *name)
{
    return g_environ_getenv((char **)spec->caller_variables, name);
}

/* cargo and rustc in ~/.cargo/bin are proxies for what rustup keeps elsewhere. */
static void show_rustup(Search *search)
{
    const char *set = variable(search->spec, "RUSTUP_HOME");
    g_autofree char *folder = set ? g_strdup(set) : g_build_filename(search->home, ".rustup", NULL);
    g_autofree char *real = folder[0] == '/' && has(folder, "toolchains")
                                ? survey_resolve(search->survey, folder)
                                : NULL;
    if (!real)
        return;
    survey_show_part(search->survey, real, "toolchains");
    survey_show_part(search->survey, real, "settings.toml");
    /* It insists that these exist, even to run what is installed. */
    for (const char *const *name = STRV("update-hashes", "downloads", "tmp"); *name; name++) {
        g_autofree char *filler = g_build_filename(real, *name, ".empty", NULL);
        view_add(search->survey->view, MOUNT_TEXT, "", filler);
    }
    variable_set(&search->tools->variables, "RUSTUP_HOME", real);
}

/* Python finds what `pip install --user` installed by the home folder, which differs inside. */
static void link_user_packages(Search *search)
{
    g_autofree char *lib = g_build_filename(search->local, "lib", NULL);
    g_autoptr(GDir) dir = g_dir_open(lib, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_prefix(name, "python"))
            g_hash_table_replace(
                search->tools->home_files,
                g_strdup_printf(".local/lib/%s/site-packages/paddock-host.pth", name),
                g_strdup_printf("%s/%s/site-packages\n", lib, name));
}

/* A version manager may be a git checkout. Any other is somebody's project. */
static bool is_installation(const Search *search, const char *prefix)
{
    return !folder_is_shared(prefix) && !(search->home && path_is_within(search->home, prefix)) &&
           g_strcmp0(prefix, search->spec->project) != 0 &&
           (!has(prefix, ".git") || has(prefix, "shims") || has(prefix, "libexec") ||
            has(prefix, "Cellar"));
}

static void show_installation(Search *search, const char *prefix)
{
    survey_consult(search->survey, prefix);
    for (size_t i = 0; i < COUNT(installations); i++)
        if (has(prefix, installations[i].marker))
            for (const char *const *part = installations[i].parts; *part; part++)
                survey_show_part(search->survey, prefix, *part);
    if (g_strcmp0(prefix, search->local) == 0)
        link_user_packages(search);
}

static bool is_bin(const char *folder)
{
    return g_strv_contains(STRV("bin", "sbin", "shims"), path_leaf(folder));
}

static bool is_system(const Search *search, const char *real)
{
    return path_is_within(real, "/usr") && view_shows(search->survey->view, real);
}

/* What was installed into the project is shown from the host, since git ignores it. Any other
 * folder of the project's must be the sandbox's own, or an agent would run the old code. */
static bool is_project_source(const char *project, const char *real)
{
    return project && path_is_within(real, project) &&
           !strstr(real + strlen(project), "/node_modules") && !has(real, "../pyvenv.cfg") &&
           !has(real, "../conda-meta") && !has(real, "../lib/node_modules");
}

static void scan_folder(Search *search, const char *real, int depth);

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
static void show_program(Search *search, const char *path, int depth)
{
    g_autofree char *real = depth < DEPTH_MAX ? survey_resolve(search->survey, path) : NULL;
    if (!real || is_system(search, real) || !g_file_test(real, G_FILE_TEST_IS_REGULAR) ||
        access(real, X_OK) < 0)
        return;
    g_autofree char *folder = g_path_get_dirname(real);
    const char *packages = strstr(real, "/node_modules/");
    if (is_project_source(search->spec->project, folder)) {
        search->names_project = true;
        return;
    }
    if (packages) {
        g_autofree char *all = g_strndup(real, (size_t)(packages - real) + strlen("/node_modules"));
        survey_show(search->survey, all);
    } else if (is_bin(folder)) {
        scan_folder(search, folder, depth + 1);
    } else if (path_is_within(folder, "/opt") ||
               (search->data && path_is_within(folder, search->data))) {
        survey_show(search->survey, folder);
    }
    survey_show(search->survey, real);
}

static void scan_program(Search *search, const char *path, bool in_system, int depth)
{
    show_program(search, path, depth);
    g_autofree char *interpreter = in_system ? NULL : interpreter_of(path);
    if (!interpreter)
        return;
    /* A virtual environment's python is a link, and the packages lie beside the link. */
    g_autofree char *beside = g_path_get_dirname(interpreter);
    g_autofree char *real = is_bin(beside) ? survey_resolve(search->survey, beside) : NULL;
    if (real && !is_system(search, real) && !is_project_source(search->spec->project, real))
        scan_folder(search, real, depth + 1);
    show_program(search, interpreter, depth + 1);
}

static void scan_folder(Search *search, const char *real, int depth)
{
    if (depth >= DEPTH_MAX || !g_hash_table_add(search->scanned, g_strdup(real)))
        return;
    bool in_system = is_system(search, real);
    g_autofree char *prefix = g_path_get_dirname(real);
    survey_show(search->survey, real);
    survey_consult(search->survey, real);
    if (is_bin(real) && !in_system && is_installation(search, prefix))
        show_installation(search, prefix);
    if (has(real, "rustup"))
        show_rustup(search);

    auto_closedir DIR *dir = opendir(real);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        g_autofree char *path = g_build_filename(real, entry->d_name, NULL);
        if (entry->d_type == DT_LNK ||
            (!in_system && entry->d_type != DT_DIR && access(path, X_OK) == 0))
            scan_program(search, path, in_system, depth);
    }
}

/* Makes the project's path on the host lead to the sandbox's own files, as an editable install or
 * a link to one of its programs needs. */
static void link_project(Search *search, const char *folder)
{
    Survey *survey = search->survey;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    survey_consult(survey, folder);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *inside =
            g_strconcat(search->spec->project_inside, path + strlen(search->spec->project), NULL);
        if (*name == '.' || g_hash_table_contains(survey->view, path) ||
            g_hash_table_contains(survey->shown, path))
            continue;
        if (view_reaches_into(survey->view, path))
            link_project(search, path);
        else
            view_add(survey->view, MOUNT_LINK, inside, path);
    }
}

static void scan_path(Search *search)
{
    const char *given = variable(search->spec, "PATH"), *project = search->spec->project;
    g_auto(GStrv) entries = g_strsplit(given ? given : FALLBACK_PATH, ":", -1);
    g_autoptr(GString) inside = g_string_new(NULL);

    for (char **entry = entries; *entry; entry++) {
        if (**entry != '/')
            continue;
        survey_consult(search->survey, *entry);
        g_autofree char *real = path_real(*entry);
        if (real && is_project_source(project, real)) {
            g_string_append_printf(inside, "%s%s:", search->spec->project_inside,
                                   real + strlen(project));
            continue;
        }
        g_autofree char *resolved = survey_resolve(search->survey, *entry);
        if (!resolved)
            continue;
        scan_folder(search, resolved, 0);
        search->names_project |= has(resolved, "../pyvenv.cfg") || has(resolved, "../conda-meta");
        g_string_append_printf(inside, "%s:", *entry);
    }
    variable_set(&search->tools->variables, "PATH", g_string_append(inside, FALLBACK_PATH)->str);
    if (project && search->names_project && !path_is_within(project, SANDBOX_PROJECT))
        link_project(search, project);
}

static char *real_in_home(const MachineSpec *spec, const char *name)
{
    const char *home = variable_real_home(spec->caller_variables);
    g_autofree char *path = home ? g_build_filename(home, name, NULL) : NULL;
    return path_real(path);
}

static Tools *find_tools(const MachineSpec *spec)
{
    Tools *tools = g_atomic_rc_box_new0(Tools);
    tools->home_files = string_map_new();
    g_autoptr(Survey) survey = survey_new();
    g_autoptr(GHashTable) scanned = string_set_new();
    g_autofree char *home = real_in_home(spec, ".");
    g_autofree char *local = real_in_home(spec, ".local");
    /* Desktop programs keep keyrings, cookies and logins in these two. */
    g_autofree char *data = real_in_home(spec, ".local/share");
    g_autofree char *settings = real_in_home(spec, ".config");
    const char *const own[] = {home, data, settings, spec->project};
    for (size_t i = 0; i < COUNT(own); i++)
        survey_keep_private(survey, own[i]);
    for (const char *const *folder = spec->private_folders; *folder; folder++)
        survey_keep_private(survey, *folder);

    scan_path(&(Search){tools, survey, spec, home, local, data, scanned});
    view_encode(survey->view, &tools->steps);
    tools->consulted = g_hash_table_ref(survey->consulted);
    return tools;
}

/* The lock is never held over the file system, where a folder on PATH could hang. */
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *cache;

static Tools *recall(const char *key)
{
    LOCKED(&cache_lock);
    Tools *tools = cache ? g_hash_table_lookup(cache, key) : NULL;
    return tools ? g_atomic_rc_box_acquire(tools) : NULL;
}

static Tools *remember(const char *key, Tools *tools)
{
    LOCKED(&cache_lock);
    if (!cache)
        cache = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tools_unref);
    if (g_hash_table_size(cache) >= CACHE_MAX)
        g_hash_table_remove_all(cache);
    g_hash_table_replace(cache, g_strdup(key), g_atomic_rc_box_acquire(tools));
    return tools;
}

Tools *tools_get(const MachineSpec *spec)
{
    const char *const inputs[] = {
        variable(spec, "PATH"), variable_real_home(spec->caller_variables),
        variable(spec, "RUSTUP_HOME"), spec->project, spec->project_inside};
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t i = 0; i < COUNT(inputs); i++)
        g_string_append_printf(key, "%s\n", inputs[i] ? inputs[i] : "");
    for (const char *const *folder = spec->private_folders; *folder; folder++)
        g_string_append_printf(key, "%s\n", *folder);

    g_autoptr(Tools) known = recall(key->str);
    return known && survey_is_current(known->consulted) ? g_steal_pointer(&known)
                                                        : remember(key->str, find_tools(spec));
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
