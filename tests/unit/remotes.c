#include <string.h>

#include "repo/collect.h"
#include "repo/merge.h"
#include "unit.h"

/* tree NAME=TEXT... prints a tree of such files. */
#define IN_DRAFTS                                                                                  \
    "export GIT_DIR=p.sha1/drafts.git GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a GIT_COMMITTER_NAME=a "  \
    "GIT_COMMITTER_EMAIL=a; tree() { for f; do printf '100644 blob %s\\t%s\\n' "                   \
    "$(echo ${f#*=} | git hash-object -w --stdin) ${f%=*}; done | git mktree; };"

static char *id_from(const Scratch *folder, const char *script)
{
    g_autofree char *whole = g_strconcat(IN_DRAFTS, script, NULL);
    return g_strchomp(unit_sh(folder, whole));
}

static Repo *open_repo(const Scratch *folder)
{
    return must(repo_open(folder->path, "p", "sha1", NULL, folder->path, NULL));
}

TEST(a_merge_marks_and_names_its_conflicts)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autoptr(Repo) repo = open_repo(folder);
    g_autofree char *ancestor = id_from(folder, "tree a=1 b=2 c=3");
    g_autofree char *ours = id_from(folder, "tree a=ours b=mine c=3");
    g_autofree char *theirs = id_from(folder, "tree a=theirs b=2 c=yours");
    Git git = repo_git(repo, &wait_forever);
    g_autoptr(GPtrArray) conflicts = string_list_new();
    g_autofree char *merged = must(tree_merge(&git, ancestor, ours, theirs, conflicts, NULL));
    g_assert_cmpuint(conflicts->len, ==, 1);
    g_assert_cmpstr(conflicts->pdata[0], ==, "a");
    g_autofree char *show =
        g_strdup_printf("%1$s git show %2$s:a %2$s:b %2$s:c | cut -c1-7", IN_DRAFTS, merged);
    unit_assert_sh(folder, show, "<<<<<<<\nours\n=======\ntheirs\n>>>>>>>\nmine\nyours\n");
}

TEST(collecting_spares_what_a_draft_borrows_from_dropped_history)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autoptr(Repo) repo = open_repo(folder);
    g_autoptr(GHashTable) in_use = string_set_new();
    g_hash_table_add(in_use, id_from(folder, "GIT_DIR=p.sha1/mirror.git;"
                                             "for t in 'a=borrowed b=old' a=used; do"
                                             " c=$(git commit-tree -m m $(tree $t));"
                                             " git update-ref refs/bases/$c $c;"
                                             " git tag ${t##*=} $c; done; echo $c"));
    g_autofree char *draft = id_from(folder, "tree x=loose >/dev/null; tree a=borrowed c=new");
    g_assert_true(repo_pin(repo, "w", draft, &wait_forever, NULL));
    const char *survey =
        IN_DRAFTS "git fsck --no-dangling; git -C p.sha1/mirror.git --git-dir=. tag;"
                  "for t in used borrowed new old loose; do"
                  " git cat-file -p $(echo $t | git hash-object --stdin)"
                  " 2>/dev/null || true; done";

    g_autoptr(Repo) busy = open_repo(folder);
    g_assert_true(repo_collect(busy, in_use, &wait_forever, NULL));
    unit_assert_sh(folder, survey, "old\nused\nused\nborrowed\nnew\nold\nloose\n");
    g_clear_pointer(&busy, repo_free);
    g_assert_true(repo_collect(repo, in_use, &wait_forever, NULL));
    unit_assert_sh(folder, survey, "used\nused\nborrowed\nnew\n");
}
