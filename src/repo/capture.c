#include "repo/capture.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/threads.h"
#include "policy/names.h"
#include "repo/history.h"
#include "repo/trees.h"
#include "wire/scope.h"
#include "wire/tree.h"

/* The staging folder of an apply that was killed. The backslash only prevents a trigraph. */
#define LEFT_BY_APPLY SCRATCH_PREFIX "?????\?/*"

void capture_free(Capture *capture)
{
    if (!capture)
        return;
    g_free(capture->root);
    g_free(capture->subfolder);
    g_free(capture->format);
    g_free(capture->head);
    g_free(capture->branch);
    g_free(capture->base_branch);
    g_free(capture->tree);
    g_free(capture->pack);
    g_free(capture->excludes);
    json_decref(capture->left_out);
    worktree_free(capture->worktree);
    g_free(capture);
}

/* What git says of the checkout that a folder is in. `head` is NULL if there is no such commit. */
typedef struct {
    char *format, *top, *objects, *index, *excludes, *head;
    char **parts; /* Owns all but the format. */
} Survey;

static void survey_clear(Survey *survey)
{
    g_free(survey->format);
    g_strfreev(survey->parts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

/* Git takes longer to start than to answer, so it is asked all at once. A path may have a newline
 * in it, so the paths are set apart by lines that give the format. */
static bool take_survey(const Git *git, const char *base, Survey *ret, GError **error)
{
    const char *format = "--show-object-format";
    g_autofree char *revision = g_strconcat(base ? base : "HEAD", "^{commit}", NULL);
    g_autoptr(GString) said = git_output(
        git,
        STRV("rev-parse", "--path-format=absolute", format, "--show-toplevel", format, "--git-path",
             "objects", format, "--git-path", "index", format, "--git-path", "info/exclude", format,
             "--quiet", "--verify", "--end-of-options", revision),
        &(GitIo){.may_say_no = true}, error);
    if (!said)
        return false;
    g_autofree char *name = g_strndup(said->str, strcspn(said->str, "\n"));
    g_autofree char *border = g_strdup_printf("\n%s\n", name);
    g_auto(GStrv) parts = g_strsplit(g_string_prepend_c(said, '\n')->str, border, -1);
    if (g_strv_length(parts) != 6) {
        fail(error, ERROR_FAILED, "cannot tell where git keeps the history of %s", git->work_tree);
        return false;
    }
    char *head = git_is_id(g_strchomp(parts[5])) ? parts[5] : NULL;
    *ret = (Survey){g_steal_pointer(&name), parts[1], parts[2], parts[3], parts[4], head};
    ret->parts = g_steal_pointer(&parts);
    return true;
}

/* Finds the checkout that `git->work_tree` belongs to. Not one that ignores it, and not a home
 * folder under version control: a folder in either is a project of its own. */
static bool find_top(const Git *git, const char *home, const char *base, Survey *survey,
                     char **ret_top, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    *ret_top = NULL;
    if (!take_survey(git, base, survey, &refusal))
        return strstr(refusal->message, "not a git repository (or any") ||
               fail_with(error, &refusal);
    const char *top = survey->top;
    if (path_is_within(home, top) || !path_is_within(git->work_tree, top))
        return true;
    g_autofree char *ignored = NULL;
    if (!g_str_equal(top, git->work_tree)) {
        Git at_top = *git;
        at_top.work_tree = top;
        if (!git_ask(&at_top, STRV("check-ignore", git->work_tree), &ignored, error))
            return false;
    }
    *ret_top = ignored ? NULL : g_strdup(top);
    return true;
}

static bool read_head(Capture *capture, const Git *git, const Survey *survey, const char *base,
                      GError **error)
{
    capture->head = g_strdup(survey->head);
    if (base)
        return capture->head || fail(error, ERROR_NOT_FOUND,
                                     "%s has no commit called \"%s\". "
                                     "`git log --oneline` lists them",
                                     capture->root, base);
    return git_ask(git, STRV("symbolic-ref", "--quiet", "HEAD"), &capture->branch, error);
}

/* Also finds the base's tree, which comes before the options and so is only printed. Returns the
 * base's full name, or "" if it is no ref. */
static char *resolve_base(Capture *capture, const Git *git, const char *base, GError **error)
{
    g_autofree char *tree = g_strconcat(capture->head, "^{tree}", NULL);
    g_autofree char *lines = git_line(git,
                                      STRV("rev-parse", tree, "--quiet", "--verify",
                                           "--symbolic-full-name", "--end-of-options", base),
                                      &(GitIo){.may_say_no = true}, error);
    if (!lines)
        return NULL;
    char *ref = lines;
    capture->tree = g_strdup(strsep(&ref, "\n"));
    return g_strdup(ref ? ref : "");
}

static bool name_base_branch(Capture *capture, const Git *git, const char *base, GError **error)
{
    g_autofree char *ref =
        base ? resolve_base(capture, git, base, error) : g_strdup(capture->branch);
    if (base && !ref)
        return false;
    for (const char *const *prefix = STRV(BRANCH_PREFIX, "refs/remotes/"); ref && *prefix; prefix++)
        if (g_str_has_prefix(ref, *prefix))
            capture->base_branch = g_strdup(ref + strlen(*prefix));
    return true;
}

/* Uncommitted work belongs to the branch that is checked out, so another's tip comes without it. */
static bool move_to_branch(Capture *capture, const Git *git, const char *branch, GError **error)
{
    g_autofree char *ref = g_strconcat(BRANCH_PREFIX, branch, NULL);
    g_autofree char *tip = NULL;
    if (!git_ask(git, STRV("rev-parse", "--quiet", "--verify", ref), &tip, error))
        return false;
    capture->continues = tip && g_strcmp0(ref, capture->branch) != 0;
    if (capture->continues) {
        g_free(capture->head);
        capture->head = g_steal_pointer(&tip);
    }
    return true;
}

/* By looking, so that other projects pay for no run of git. */
static bool may_name_more(const char *root, const char *objects)
{
    const char *const signs[][2] = {
        {root, ".gitmodules"}, {objects, "../modules"}, {objects, "../lfs"}};
    for (size_t i = 0; i < COUNT(signs); i++) {
        g_autofree char *path = g_build_filename(signs[i][0], signs[i][1], NULL);
        if (access(path, F_OK) == 0)
            return true;
    }
    g_autofree char *file = g_build_filename(root, ".gitattributes", NULL);
    g_autofree char *attributes = NULL;
    return g_file_test(file, G_FILE_TEST_IS_REGULAR) &&
           g_file_get_contents(file, &attributes, NULL, NULL) && strstr(attributes, "filter=lfs");
}

static void append_rules(GString *rules, const char *file)
{
    g_autofree char *text = NULL;
    if (file && g_file_get_contents(file, &text, NULL, NULL))
        g_string_append_printf(rules, "%s\n", text);
}

typedef struct {
    Capture *capture;
    const char *home, *local;
    GError *error;
} ExcludesJob;

/* Of the capture, it writes only `excludes`. */
static void read_excludes(void *data)
{
    ExcludesJob *job = data;
    Capture *capture = job->capture;
    const Git *git = &capture->worktree->git;
    g_autofree char *global = NULL;
    if (!git_ask(git, STRV("config", "--path", "core.excludesFile"), &global, &job->error))
        return;
    const char *settings = g_environ_getenv((char **)git->variables, "XDG_CONFIG_HOME");
    if (!global)
        global = settings ? g_build_filename(settings, "git/ignore", NULL)
                          : g_build_filename(job->home, ".config/git/ignore", NULL);
    g_autofree char *absolute = g_canonicalize_filename(global, capture->root);
    GString *rules = g_string_new(NULL);
    append_rules(rules, absolute);
    append_rules(rules, job->local);
    capture->excludes = g_string_free(rules, FALSE);
}

/* The copy keeps the original's time, by which git knows which entries it cannot trust. */
static bool copy_index(const char *original, const char *copy, GError **error)
{
    struct stat status;
    if (stat(original, &status) < 0)
        return errno == ENOENT || fail_errno(error, "cannot read %s", original);
    g_autofree char *content = NULL;
    gsize size;
    return g_file_get_contents(original, &content, &size, error) &&
           file_write(copy, content, (gssize)size, error) &&
           (utimensat(AT_FDCWD, copy, (struct timespec[]){status.st_atim, status.st_mtim}, 0) ==
                0 ||
            fail_errno(error, "cannot write %s", copy));
}

static const char *reason_to_leave(const char *path, const char *whole_path)
{
    struct stat status;
    if (g_str_has_suffix(path, "/"))
        return "another git repository";
    if (name_leads_to_credential(path))
        return "may hold credentials";
    if (!name_fits_draft(path))
        return "a name that git refuses";
    if (lstat(whole_path, &status) < 0 || (S_ISREG(status.st_mode) && access(whole_path, R_OK) < 0))
        return "unreadable";
    return (guint64)status.st_size > FILE_SIZE_MAX ? "larger than 256 MiB" : NULL;
}

static bool add_untracked(Capture *capture, const char *state, GError **error)
{
    const Git *git = &capture->worktree->git;
    g_autoptr(GString) found =
        git_output(git, STRV("ls-files", "-z", "--others", "--exclude-standard"), NULL, error);
    if (!found)
        return false;
    g_autoptr(GString) wanted = g_string_new(NULL);
    const char *path;
    for (gsize at = 0, count = 0; (path = string_next_record(found, &at));) {
        g_autofree char *whole_path = g_build_filename(capture->root, path, NULL);
        if (path_is_within(whole_path, state) || fnmatch(LEFT_BY_APPLY, path, 0) == 0)
            continue;
        if (++count > UNTRACKED_FILES_MAX)
            return fail(error, ERROR_FAILED,
                        "%s holds more than %d untracked files. List what does "
                        "not belong to the project in a .gitignore",
                        capture->root, UNTRACKED_FILES_MAX);
        const char *reason = reason_to_leave(path, whole_path);
        if (reason)
            json_array_append_new(capture->left_out,
                                  json_pack("{so ss}", "path", json_text(path), "reason", reason));
        else
            string_append_record(wanted, path);
    }
    return index_add(git, wanted, error);
}

/* Only the commit that a submodule is at can be part of the base. */
static bool name_dirty_submodules(Capture *capture, GError **error)
{
    g_autofree char *file = g_build_filename(capture->root, ".gitmodules", NULL);
    if (access(file, F_OK) < 0)
        return true;
    /* All else has just been added. */
    g_autoptr(GString) dirty = git_output(
        &capture->worktree->git,
        STRV("diff-files", "-z", "--name-only", "--ignore-submodules=untracked"), NULL, error);
    const char *path;
    for (gsize at = 0; dirty && (path = string_next_record(dirty, &at));) {
        g_autofree char *git_dir = g_build_filename(capture->root, path, ".git", NULL);
        if (access(git_dir, F_OK) == 0)
            json_array_append_new(capture->left_out,
                                  json_pack("{so ss}", "path", json_text(path), "reason",
                                            "a submodule's uncommitted changes"));
    }
    return dirty != NULL;
}

static char *head_tree(const Capture *capture, GError **error)
{
    return history_tree(&capture->worktree->git, capture->head, error);
}

static bool pack_uncommitted(Capture *capture, const CaptureRequest *request, GError **error)
{
    const Git *git = &capture->worktree->git;
    if (!git_run(git, STRV("add", "--update"), NULL, error) ||
        !name_dirty_submodules(capture, error) || !add_untracked(capture, request->state, error))
        return false;
    capture->tree = git_line(git, STRV("write-tree"), NULL, error);
    g_autofree char *committed = capture->tree && capture->head ? head_tree(capture, error) : NULL;
    if (!capture->tree || (capture->head && !committed))
        return false;
    if (request->needs_no_pack || g_strcmp0(committed, capture->tree) == 0)
        return true;

    g_autoptr(GString) revisions = g_string_new(NULL);
    g_string_printf(revisions, "%s\n", capture->tree);
    if (committed)
        g_string_append_printf(revisions, "^%s\n", committed);
    capture->pack = g_build_filename(capture->worktree->scratch->path, "uncommitted.pack", NULL);
    return git_run(git,
                   STRV("pack-objects", "--quiet", "--revs", "--stdout", "--window=0",
                        "--compression=1", "--no-use-bitmap-index"),
                   &(GitIo){.input = revisions, .output_file = capture->pack}, error);
}

/* Only uncommitted work needs the checkout's `index`, which is NULL for a plain folder. */
static bool find_tree(Capture *capture, const CaptureRequest *request, const char *index,
                      GError **error)
{
    if (!capture->continues)
        return request->base || ((!index || copy_index(index, capture->worktree->index, error)) &&
                                 pack_uncommitted(capture, request, error));
    g_free(capture->tree);
    capture->tree = head_tree(capture, error);
    return capture->tree != NULL;
}

static bool find_base(Capture *capture, const Git *user, const CaptureRequest *request,
                      const Survey *survey, GError **error)
{
    return read_head(capture, user, survey, request->base, error) &&
           name_base_branch(capture, user, request->base, error) &&
           (!request->branch || move_to_branch(capture, user, request->branch, error));
}

static bool open_checkout(Capture *capture, const Git *user, const CaptureRequest *request,
                          const Survey *survey, GError **error)
{
    capture->format = g_strdup(survey->format);
    capture->names_more = may_name_more(capture->root, survey->objects);
    capture->worktree =
        worktree_open(user, true, capture->format, survey->objects, request->scratch, error);
    return capture->worktree != NULL;
}

static bool open_plain(Capture *capture, const Git *user, const CaptureRequest *request,
                       GError **error)
{
    if (request->base)
        return fail(error, ERROR_INVALID, "--base needs a git repository, and %s is not one",
                    capture->root);
    capture->format = g_strdup("sha1");
    capture->worktree = worktree_open(user, false, capture->format, NULL, request->scratch, error);
    return capture->worktree != NULL;
}

static bool check_folder(const char *named, const char *folder, const char *home, const char *state,
                         GError **error)
{
    if (!folder || !g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_NOT_FOUND, "there is no folder %s", named);
    if (path_is_within(home, folder))
        return fail(error, ERROR_FORBIDDEN,
                    "%s %s your home folder, which Paddock will not copy into a "
                    "sandbox. Go to a project's folder, or use --empty",
                    folder, g_str_equal(home, folder) ? "is" : "holds");
    if (g_str_equal(folder, state))
        return fail(error, ERROR_FORBIDDEN,
                    "%s is Paddock's own state folder. Go to a project's folder", folder);
    return true;
}

static char *real_home(const CaptureRequest *request)
{
    char *home = path_real(g_environ_getenv((char **)request->variables, "HOME"));
    return home ? home : g_strdup("/");
}

char *capture_find_root(const CaptureRequest *request, GError **error)
{
    g_autofree char *home = real_home(request), *folder = path_real(request->folder);
    Git user = {.variables = request->variables, .work_tree = folder, .wait = request->wait};
    g_auto(Survey) survey = {0};
    char *top;
    if (!check_folder(request->folder, folder, home, request->state, error) ||
        !find_top(&user, home, NULL, &survey, &top, error))
        return NULL;
    return top ? top : g_steal_pointer(&folder);
}

Capture *capture_folder(const CaptureRequest *request, GError **error)
{
    g_autofree char *home = real_home(request), *folder = path_real(request->folder);
    Git user = {.variables = request->variables, .work_tree = folder, .wait = request->wait};
    g_autoptr(Capture) capture = g_new0(Capture, 1);
    g_auto(Survey) survey = {0};
    if (!check_folder(request->folder, folder, home, request->state, error) ||
        !find_top(&user, home, request->base, &survey, &capture->root, error))
        return NULL;

    bool is_git = capture->root != NULL;
    if (!is_git)
        capture->root = g_strdup(folder);
    const char *below = folder + strlen(capture->root);
    capture->subfolder = g_strdup(below + (*below == '/'));
    capture->left_out = json_array();
    user.work_tree = capture->root;
    if (!(is_git ? open_checkout(capture, &user, request, &survey, error)
                 : open_plain(capture, &user, request, error)))
        return NULL;

    /* Nothing else here needs its answer, so that run of git goes beside the others. */
    ExcludesJob job = {capture, home, is_git ? survey.excludes : NULL};
    Workers beside = {0};
    workers_start(&beside, read_excludes, &job);
    bool is_found = (!is_git || find_base(capture, &user, request, &survey, error)) &&
                    find_tree(capture, request, is_git ? survey.index : NULL, error);
    workers_wait(&beside);
    g_autoptr(GError) cause = job.error;
    return is_found && (!cause || fail_with(error, &cause)) ? g_steal_pointer(&capture) : NULL;
}
