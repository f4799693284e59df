#include "repo/git.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/child.h"
#include "base/files.h"
#include "repo/litter.h"
#include "wire/scope.h"

#define GIT_TIMEOUT_MS (30 * 60 * 1000)
#define NEARLY_FULL (1 << 20)

/* Whatever the user's settings say: run nothing in the background, write nothing beside the index
 * that we name, and reach no remote. */
static const char *const overrides[] = {
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.allow=never",
    "commit.gpgSign=false",
    /* Or an entry that we seed would count as read, and the user's edit be overwritten. */
    "core.ignoreStat=false",
};

static const char *const fixed_variables[][2] = {
    {"LC_ALL", "C"},
    {"GIT_TERMINAL_PROMPT", "0"},
    {"GIT_OPTIONAL_LOCKS", "0"},
    {"GIT_NO_REPLACE_OBJECTS", "1"},
    {"GIT_LFS_SKIP_SMUDGE", "1"}, /* See lfs.h. */
};

/* Most commits made here are scaffolding. A fixed author and time make their ids repeatable. */
static const char *const fixed_author[][2] = {
    {"GIT_AUTHOR_NAME", "Paddock"},
    {"GIT_AUTHOR_EMAIL", "paddock@paddock.invalid"},
    {"GIT_AUTHOR_DATE", "946684800 +0000"},
    {"GIT_COMMITTER_NAME", "Paddock"},
    {"GIT_COMMITTER_EMAIL", "paddock@paddock.invalid"},
    {"GIT_COMMITTER_DATE", "946684800 +0000"},
};

static const char *const no_settings[] = {
    "GIT_CONFIG_NOSYSTEM=1",
    "GIT_ATTR_NOSYSTEM=1",
    "GIT_CONFIG_GLOBAL=/dev/null",
    NULL,
};

static char **environment_for(const Git *git)
{
    char **environment = g_strdupv((char **)(git->variables ? git->variables : no_settings));
    const char *const places[][2] = {
        {"GIT_DIR", git->git_dir},
        {"GIT_WORK_TREE", git->git_dir ? git->work_tree : NULL},
        {"GIT_INDEX_FILE", git->index},
        {"GIT_OBJECT_DIRECTORY", git->objects},
    };
    for (size_t i = 0; i < COUNT(fixed_variables); i++)
        environment =
            g_environ_setenv(environment, fixed_variables[i][0], fixed_variables[i][1], TRUE);
    for (size_t i = 0; !git->is_personal && i < COUNT(fixed_author); i++)
        environment = g_environ_setenv(environment, fixed_author[i][0], fixed_author[i][1], TRUE);
    for (size_t i = 0; i < COUNT(places); i++)
        if (places[i][1])
            environment = g_environ_setenv(environment, places[i][0], places[i][1], TRUE);
    /* Filters and helpers are the user's programs, but have no use for these. */
    for (const char *const *key = STRV("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "PADDOCK_GIT_TOKEN");
         *key; key++)
        environment = g_environ_unsetenv(environment, *key);
    return environment;
}

static char **command_for(const Git *git, const char *program, const char *const *arguments)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, program);
    for (size_t i = 0; i < COUNT(overrides); i++)
        g_strv_builder_add_many(argv, "-c", overrides[i], NULL);
    /* Objects that are sent elsewhere are temporary, and those of git-lfs go with them. */
    if (git->objects) {
        g_autofree char *storage = g_strconcat("lfs.storage=", git->objects, "/lfs", NULL);
        g_strv_builder_add_many(argv, "-c", "core.fsync=none", "-c", "core.looseCompression=0",
                                "-c", storage, NULL);
    }
    g_strv_builder_addv(argv, (const char **)arguments);
    return g_strv_builder_end(argv);
}

static bool is_full(const char *folder)
{
    struct statvfs disk;
    return folder && statvfs(folder, &disk) == 0 && disk.f_bavail * disk.f_frsize < NEARLY_FULL;
}

/* Git has several wordings for running out of room, and in some places gives no reason at all. */
static bool ran_out_of_room(const Git *git, const char *errors)
{
    return strstr(errors, "No space left") || strstr(errors, "Out of diskspace") ||
           strstr(errors, "quota exceeded") ||
           (strstr(errors, "write") &&
            (is_full(git->work_tree) || is_full(git->objects) || is_full(git->git_dir)));
}

static bool explain(const Git *git, const char *const *arguments, GString *errors, int status,
                    GError **error)
{
    while (**arguments == '-' && arguments[1])
        arguments += g_str_equal(*arguments, "-c") ? 2 : 1;
    if (ran_out_of_room(git, errors->str)) {
        errno = ENOSPC;
        return fail_errno(error, "git %s", *arguments);
    }
    if (!*g_strstrip(errors->str))
        return fail(error, ERROR_FAILED, "git %s ended with status %d", *arguments, status);
    return fail(error, ERROR_FAILED, "git %s: %s", *arguments, errors->str);
}

static bool open_for(const char *path, int flags, int *ret_fd, GError **error)
{
    *ret_fd = path ? open(path, flags | O_CLOEXEC, 0644) : -1;
    return !path || *ret_fd >= 0 || fail_errno(error, "cannot open %s", path);
}

GString *git_output(const Git *git, const char *const *arguments, GitIo *io, GError **error)
{
    GitIo plain = {0};
    io = io ? io : &plain;
    g_autofree char *program = program_find("git", g_getenv("PATH"));
    if (!program) {
        fail(error, ERROR_FAILED,
             "git is not installed. Install git " GIT_LEAST_VERSION " or later");
        return NULL;
    }
    auto_close int input = -1;
    auto_close int output = -1;
    if (!open_for(io->input_file, O_RDONLY, &input, error) ||
        !open_for(io->output_file, O_WRONLY | O_CREAT | O_TRUNC, &output, error))
        return NULL;

    g_auto(GStrv) argv = command_for(git, program, arguments);
    g_auto(GStrv) environment = environment_for(git);
    g_autoptr(GString) collected = g_string_new(NULL);
    g_autoptr(GString) errors = g_string_new(NULL);
    ChildSpec spec = {
        .argv = (const char *const *)argv,
        .environment = (const char *const *)environment,
        .folder = git->work_tree,
        .fds = {input, io->output_fd ? io->output_fd : output, -1, -1},
    };
    ChildRun run = {
        .input = io->input, .output = spec.fds[1] < 0 ? collected : NULL, .errors = errors};
    Wait wait = wait_within(git->wait, GIT_TIMEOUT_MS);
    bool has_ended = child_run(&spec, &run, &wait, error);
    if (git->git_dir && run.status > (io->may_say_no ? 1 : 0))
        litter_suspect(git->git_dir);
    if (!has_ended)
        return NULL;
    io->said_no = io->errors ? run.status != 0 : run.status == 1 && io->may_say_no;
    if (io->errors)
        g_string_assign(io->errors, errors->str);
    if (run.status != 0 && !io->said_no) {
        explain(git, arguments, errors, run.status, error);
        return NULL;
    }
    return g_steal_pointer(&collected);
}

bool git_run(const Git *git, const char *const *arguments, GitIo *io, GError **error)
{
    g_autoptr(GString) output = git_output(git, arguments, io, error);
    return output != NULL;
}

char *git_line(const Git *git, const char *const *arguments, GitIo *io, GError **error)
{
    GString *output = git_output(git, arguments, io, error);
    if (output && g_str_has_suffix(output->str, "\n"))
        g_string_truncate(output, output->len - 1);
    return output ? g_string_free(output, FALSE) : NULL;
}

bool git_ask(const Git *git, const char *const *arguments, char **ret, GError **error)
{
    GitIo io = {.may_say_no = true};
    g_autofree char *answer = git_line(git, arguments, &io, error);
    if (!answer)
        return false;
    *ret = io.said_no ? NULL : g_steal_pointer(&answer);
    return true;
}

bool git_is_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && (length == 40 || length == 64);
}

bool git_check_branch(const char *name, const Wait *wait, GError **error)
{
    g_autofree char *ref = g_strconcat(BRANCH_PREFIX, name, NULL);
    GitIo io = {.may_say_no = true};
    if (!git_run(&(Git){.wait = wait}, STRV("check-ref-format", ref), &io, error))
        return false;
    return (!io.said_no && *name != '-' && !g_str_equal(name, "HEAD") &&
            !g_str_has_prefix(name, "refs/")) ||
           fail(error, ERROR_INVALID, "\"%s\" cannot be a branch's name. Use one like fix/parser",
                name);
}

const char *git_branch_name(const char *ref)
{
    return ref + (g_str_has_prefix(ref, BRANCH_PREFIX) ? strlen(BRANCH_PREFIX) : 0);
}

char *git_version(const Wait *wait, GError **error)
{
    g_autofree char *line = git_line(&(Git){.wait = wait}, STRV("version"), NULL, error);
    if (line && strverscmp(line, "git version " GIT_LEAST_VERSION) < 0) {
        fail(error, ERROR_FAILED, "%s is too old. Install git " GIT_LEAST_VERSION " or later",
             line);
        return NULL;
    }
    return g_steal_pointer(&line);
}

char *git_format_config(const char *format)
{
    if (g_str_equal(format, "sha1"))
        return g_strdup("[core]\n\trepositoryFormatVersion = 0\n");
    return g_strdup_printf("[core]\n\trepositoryFormatVersion = 1\n"
                           "[extensions]\n\tobjectFormat = %s\n",
                           format);
}

static bool write_in(const char *folder, const char *name, const char *text, bool durable,
                     GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!file_write(path, text, -1, error))
        return false;
    auto_close int fd = durable ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return !durable || (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "cannot write %s", path);
}

bool git_create(const char *path, const char *format, const char *alternate, bool durable,
                GError **error)
{
    /* Git takes a folder for a repository once it has this, so it comes last. */
    g_autofree char *refs = g_build_filename(path, "refs", NULL);
    if (access(refs, F_OK) == 0)
        return true;
    g_autofree char *hash = git_format_config(format);
    g_autofree char *config =
        g_strdup_printf("%s[core]\n\tbare = true\n\tfsync = %s\n\tfsyncMethod = batch\n", hash,
                        durable ? "committed,pack-metadata" : "none");
    g_autoptr(GString) alternates = g_string_new(NULL);
    if (alternate)
        git_quote(alternates, alternate);
    return write_in(path, "HEAD", "ref: refs/heads/none\n", durable, error) &&
           write_in(path, "config", config, durable, error) &&
           write_in(path, "objects/info/alternates", alternates->str, durable, error) &&
           folder_make(refs, error);
}

void git_quote(GString *out, const char *path)
{
    g_autofree char *escaped = g_strescape(path, NULL);
    g_string_append_printf(out, "\"%s\"", escaped);
}
