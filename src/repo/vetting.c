#include "repo/vetting.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/threads.h"
#include "repo/lfs.h"
#include "repo/modules.h"
#include "wire/scope.h"

/* Old projects have these flaws in their history, and they endanger nobody. */
#define STRICT                                                                                     \
    "--strict=badDate=ignore,badDateOverflow=ignore,badEmail=ignore,badFilemode=ignore,"           \
    "badName=ignore,badTagName=ignore,badTimezone=ignore,missingEmail=ignore,"                     \
    "missingNameBeforeEmail=ignore,missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,"  \
    "missingTaggerEntry=ignore,zeroPaddedDate=ignore,zeroPaddedFilemode=ignore"

bool vetting_index(const Git *git, const char *pack, GError **error)
{
    /* Git streams a file of over 512 MiB, so only a delta can ask for more memory than this. */
    Git bounded = *git;
    bounded.variables =
        STRV("GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ALLOC_LIMIT=1g");
    g_autoptr(GError) cause = NULL;
    if (git_run(&bounded, STRV("index-pack", "--stdin", "--fix-thin", STRICT),
                &(GitIo){.input_file = pack}, &cause))
        return true;
    if (!error_is(cause, ERROR_FAILED))
        return fail_with(error, &cause);
    return fail(error, ERROR_FORBIDDEN, "what was sent is refused as damaged or unsafe: %s",
                g_strdelimit(cause->message, "\n", ' '));
}

bool vetting_check_type(const Git *git, const char *id, const char *type, GError **error)
{
    g_autoptr(GString) errors = g_string_new(NULL);
    g_autofree char *found =
        git_line(git, STRV("cat-file", "-t", id), &(GitIo){.errors = errors}, error);
    return found &&
           (g_str_equal(found, type) ||
            fail(error, ERROR_NOT_FOUND,
                 "the server has no %s %.12s from this folder. Upload it again", type, id));
}

typedef struct {
    FILE *sizes;
    guint64 files, bytes, limit;
} Scale;

static bool is_over(const Scale *scale)
{
    return scale->files > VETTED_FILES_MAX || scale->bytes > scale->limit;
}

/* Closing early is what ends git. */
static void add_sizes(void *data)
{
    Scale *scale = data;
    for (char line[32]; !is_over(scale) && fgets(line, sizeof line, scale->sizes); scale->files++)
        scale->bytes += *line == '-' ? 0 : MIN(g_ascii_strtoull(line, NULL, 10), scale->limit + 1);
    fclose(scale->sizes);
}

static bool add_lfs_sizes(Scale *scale, const Repo *repo, const char *id, const Wait *wait,
                          GError **error)
{
    g_autoptr(GHashTable) oids = lfs_list(repo, id, wait, error);
    if (!oids)
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, oids);
    for (void *oid; g_hash_table_iter_next(&each, NULL, &oid);) {
        g_autofree char *file = lfs_find(repo, oid);
        struct stat status;
        scale->bytes += file && stat(file, &status) == 0 ? (guint64)status.st_size : 0;
    }
    return true;
}

static bool add_tree(Scale *scale, const Repo *repo, const char *id, const Wait *wait,
                     GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    scale->sizes = must(fdopen(ends[0], "r"));
    Workers adding = {0};
    workers_start(&adding, add_sizes, scale);
    Git git = repo_git(repo, wait);
    g_autoptr(GError) cause = NULL;
    git_run(&git, STRV("ls-tree", "-r", "-t", "--format=%(objectsize)", id),
            &(GitIo){.output_fd = ends[1]}, &cause);
    close(ends[1]);
    workers_wait(&adding);
    if (!cause && !is_over(scale) && lfs_is_used(repo))
        add_lfs_sizes(scale, repo, id, wait, &cause);
    if (scale->files > VETTED_FILES_MAX)
        return fail(error, ERROR_TOO_LARGE, "it has more than %d files", VETTED_FILES_MAX);
    if (is_over(scale))
        return fail(error, ERROR_TOO_LARGE, "its files have more than %" G_GUINT64_FORMAT " MiB",
                    scale->limit >> 20);
    return !cause || fail_with(error, &cause);
}

bool vetting_weigh(const Repo *repo, const char *id, guint64 limit, const Wait *wait,
                   GError **error)
{
    Scale scale = {.limit = limit};
    g_autoptr(GPtrArray) modules =
        add_tree(&scale, repo, id, wait, error) ? modules_present(repo, id, wait, error) : NULL;
    for (guint i = 0; modules && i < modules->len; i++)
        if (!add_tree(&scale, repo, ((Module *)modules->pdata[i])->commit, wait, error))
            return false;
    return modules != NULL;
}

bool vetting_receive_lfs(Courier *courier, const GString *oids, const char *store, GError **error)
{
    char *line;
    for (gsize at = 0; (line = courier_next_line(oids, &at));) {
        g_autofree char *oid = line, *file = lfs_object_path(store, oid);
        g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
        if (!courier_receive_file(courier, file, checksum, error))
            return false;
        if (!g_str_equal(g_checksum_get_string(checksum), oid))
            unlink(file);
    }
    return true;
}
