#include "engine/toolset.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/variables.h"
#include "wire/tree.h"

#define STAMP_LENGTH 12

/* What a package manager runs on, or builds with, without being told to. */
static const char *const runtimes[] = {"node", "python3", "python", "cc",     "c++",  "rustc", "go",
                                       "java", "ruby",    "php",    "dotnet", "perl", NULL};

static void stamp_file(GString *stamp, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        g_string_append_printf(stamp, "%s %ld %ld.%ld\n", path, status.st_size,
                               status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static void stamp_matches(GString *stamp, const char *folder, const char *patterns)
{
    g_autofree char *whole = g_build_filename(folder, patterns, NULL);
    glob_t matches = {0};
    glob(whole, GLOB_BRACE, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        stamp_file(stamp, matches.gl_pathv[i]);
    globfree(&matches);
}

/* A shim or a proxy stays the same while what it leads to changes. */
static char *version_of(const Caller *caller, const char *real)
{
    g_autoptr(GString) stamp = g_string_new(NULL);
    g_autofree char *folder = g_path_get_dirname(real);
    g_autofree char *rustup = g_build_filename(folder, "rustup", NULL);
    const char *home = variable_real_home(caller_variables(caller)),
               *rust_home = variable_get(caller_variables(caller), "RUSTUP_HOME");
    stamp_file(stamp, real);
    if (g_str_has_suffix(folder, "/shims"))
        stamp_matches(stamp, folder, "../{version,versions,installs/*}");
    if (access(rustup, F_OK) == 0 && (rust_home || home)) {
        g_autofree char *usual = rust_home ? NULL : g_build_filename(home, ".rustup", NULL);
        stamp_matches(stamp, rust_home ? rust_home : usual,
                      "{settings.toml,toolchains/*/bin/rustc}");
    }
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, stamp->str, -1);
    return g_strndup(digest, STAMP_LENGTH);
}

static void add_tools(json_t *tools, const Caller *caller, const char *const *names)
{
    for (; *names; names++) {
        bool is_name =
            **names && **names != '-' && !strchr(*names, '/') && !json_object_get(tools, *names);
        g_autofree char *found = is_name ? program_find(*names, caller_search_path(caller)) : NULL;
        g_autofree char *real = path_real(found);
        g_autofree char *version = real ? version_of(caller, real) : NULL;
        if (real)
            json_object_set_new(tools, *names,
                                json_pack("{so ss}", "path", json_text(real), "version", version));
    }
}

json_t *toolset_describe(const Caller *caller, const json_t *commands)
{
    json_t *tools = json_object();
    add_tools(tools, caller, runtimes);
    for (size_t i = 0; i < json_array_size(commands); i++) {
        g_auto(GStrv) words =
            g_strsplit_set(json_string_value(json_array_get(commands, i)), " \t\n;&|()'\"`", -1);
        add_tools(tools, caller, (const char *const *)words);
    }
    return tools;
}

static bool is_install(const char *entry, const char *project)
{
    g_autofree char *real = *entry == '/' && *project ? path_real(entry) : NULL;
    if (!real || !path_is_within(real, project))
        return false;
    g_autofree char *mark = g_build_filename(real, "../pyvenv.cfg", NULL);
    return strstr(real + strlen(project), "/node_modules") || access(mark, F_OK) == 0;
}

char **toolset_without_installs(const Caller *caller, const char *project)
{
    char **variables = g_strdupv(caller->variables);
    if (!caller_search_path(caller))
        return variables;
    g_auto(GStrv) entries = g_strsplit(caller_search_path(caller), ":", -1);
    g_autoptr(GString) path = g_string_new(NULL);
    for (char **entry = entries; *entry; entry++)
        if (!is_install(*entry, project))
            g_string_append_printf(path, "%s%s", path->len ? ":" : "", *entry);
    return g_environ_setenv(variables, "PATH", path->str, TRUE);
}
