/* Parcels that no keep would make, as a remote engine could send them, and what crashes leave. */
#include "repo/apply.h"
#include "repo/intent.h"

#include "unit.h"

/* `build` runs in a bare repository with $B a blob, and prints the draft's tree. */
static GPtrArray *apply_built(const Scratch *folder, const char *build, GError **error)
{
    g_autofree char *script = g_strdup_printf(
        "mkdir project; git init -q --bare --initial-branch=x made; cd made; B=$(echo x | git "
        "hash-object -w --stdin); "
        "tree() { printf '%%s %%s %%s\\t%%s\\n' \"$@\" | git mktree --missing; }; "
        "draft=$(%s); base=$(git mktree < /dev/null); printf '%%s %%s' $base $draft; "
        "printf '%%s\\n' $base $draft | git pack-objects -q --revs --stdout > ../pack",
        build);
    g_autofree char *ids = unit_sh(folder, script);
    g_auto(GStrv) trees = g_strsplit(ids, " ", 2);
    g_autofree char *pack = g_build_filename(folder->path, "pack", NULL);
    g_autofree char *project = g_build_filename(folder->path, "project", NULL);
    ApplyRequest request = {
        project, STRV("GIT_CONFIG_NOSYSTEM=1"), 022, folder->path, &wait_forever, folder->path};
    return apply_parcel(&request, &(Parcel){trees[0], trees[0], trees[1], pack}, error);
}

TEST(a_plain_parcel_is_applied)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autoptr(GPtrArray) changes =
        apply_built(folder, "tree 040000 tree $(tree 100644 blob $B config) git", NULL);
    g_assert_cmpuint(changes->len, ==, 1);
    unit_assert_sh(folder, "ls -A project; cat project/git/config", "git\nx\n");
}

TEST(a_draft_with_a_git_component_or_a_path_outside_is_refused)
{
    const char *const *builds =
        STRV("tree 100644 blob $B fine 040000 tree $(tree 100644 blob $B config) .git",
             "tree 040000 tree $(tree 040000 tree $(tree 100755 blob $B hook) .GiT) deep",
             "tree 100644 blob $B .git", "tree 120000 blob $B GIT~1",
             "tree 040000 tree $(tree 100644 blob $B escaped) ..",
             "tree 040000 tree $(tree 100644 blob $B here) .",
             "tree 160000 commit 1111111111111111111111111111111111111111 module");
    for (; *builds; builds++) {
        g_autoptr(Scratch) folder = unit_folder();
        g_autoptr(GError) error = NULL;
        g_assert_null(apply_built(folder, *builds, &error));
        assert_contains(error->message, "the draft is refused");
        unit_assert_sh(folder, "ls -A . project", ".:\napplies\nmade\npack\nproject\n\nproject:\n");
    }
}

TEST(a_link_and_a_folder_of_one_name_write_nothing_outside)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autoptr(GPtrArray) changes =
        apply_built(folder,
                    "tree 120000 blob $(printf ../../.. | git hash-object -w --stdin) a 040000 "
                    "tree $(tree 100644 blob $B escaped) a",
                    NULL);
    unit_assert_sh(folder, "find . -name escaped ! -path './project/*'", "");
}

/* An apply that was killed when it had removed `gone`. `more` is the rest of its record. */
static void leave_cut_apply(const Scratch *folder, const char *more)
{
    g_autofree char *script = g_strdup_printf(
        "mkdir -p applies project/.paddock-abcdef; echo mine > project/.paddock-abcdef/old-0; "
        "printf '0\\0%%s\\0r\\0gone\\0%s' $PWD/project > applies/abcdef",
        more);
    unit_assert_sh(folder, script, "");
}

TEST(a_step_that_was_written_in_part_is_passed_over)
{
    g_autoptr(Scratch) folder = unit_folder();
    leave_cut_apply(folder, "r\\0src/");
    intents_recover(folder->path);
    unit_assert_sh(folder, "ls -A applies project", "applies:\n\nproject:\ngone\n");
}

TEST(a_cut_apply_waits_for_a_folder_that_is_away)
{
    g_autoptr(Scratch) folder = unit_folder();
    leave_cut_apply(folder, "");
    unit_assert_sh(folder, "mv project away", "");
    intents_recover(folder->path);
    unit_assert_sh(folder, "mv away project", "");
    intents_recover(folder->path);
    unit_assert_sh(folder, "ls -A applies project", "applies:\n\nproject:\ngone\n");
}
