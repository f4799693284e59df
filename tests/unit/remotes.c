#include <string.h>

#include "repo/collect.h"
#include "repo/merge.h"
#include "repo/modules.h"
#include "repo/url.h"
#include "store/projects.h"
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

TEST(the_last_name_of_a_submodule_counts_as_in_git)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autoptr(Repo) repo = open_repo(folder);
    g_autofree char *tree = id_from(
        folder,
        "b=$(printf '[submodule \"%s\"]\\npath = m\\n' $(seq 40 -1 7) |"
        " git hash-object -w --stdin);"
        "printf '100644 blob %s\\t.gitmodules\\n160000 commit %040d\\tm\\n' $b 1 | git mktree");
    Git git = repo_git(repo, &wait_forever);
    g_autoptr(GPtrArray) modules = must(modules_in(&git, tree, NULL, NULL));
    g_assert_cmpuint(modules->len, ==, 1);
    g_assert_cmpstr(((Module *)modules->pdata[0])->git_dir, ==, ".git/modules/7");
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
        IN_DRAFTS "git fsck --no-dangling 2>/dev/null; git -C p.sha1/mirror.git --git-dir=. tag;"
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

#define PASSWORD "s3cr%40t"

static char *spell(GRand *dice, const char *host, const char *path)
{
    static const char *const forms[][3] = {
        {"https://", ":443", "/"}, {"HTTP://", ":80", "/"}, {"ssh://", ":22", "/"}, {"", "", ":"}};
    const char *const *form = forms[g_rand_int_range(dice, 0, COUNT(forms))];
    const char *login = g_ascii_tolower(*form[0]) == 'h'
                            ? PICK(dice, "", "me@", "me:" PASSWORD "@", ":" PASSWORD "@")
                            : PICK(dice, "", "git@");
    g_autofree char *cased = g_strdup(host);
    for (char *c = cased; *c; c++)
        *c = g_rand_boolean(dice) ? g_ascii_toupper(*c) : *c;
    const char *port = PICK(dice, "", form[1]);
    return g_strconcat(form[0], login, cased, port, form[2], path,
                       PICK(dice, "", "/", ".git", ".git/"), NULL);
}

TEST(spellings_match_only_if_host_and_path_do)
{
    g_autoptr(GRand) dice = unit_dice();
    const char *const *hosts = STRV("a.test", "b.test", "10.1.2.3", "[fd00::a]");
    const char *const *paths = STRV("o/r", "o/R", "o/r2", "o/r/s", "r");
    for (int i = 0; i < 3000; i++) {
        const char *host[2], *path[2];
        g_autoptr(GPtrArray) keys = string_list_new();
        for (int side = 0; side < 2; side++) {
            host[side] = unit_pick(dice, hosts);
            path[side] = unit_pick(dice, paths);
            g_autofree char *text = spell(dice, host[side], path[side]);
            g_autoptr(Url) url = must(url_parse(text, NULL, NULL));
            g_assert_cmpstr(url->token, ==, strstr(text, PASSWORD) ? "s3cr@t" : NULL);
            g_assert_null(strstr(url->text, "s3cr"));
            g_autoptr(Url) again = must(url_parse(url->text, NULL, NULL));
            g_assert_cmpstr(again->key, ==, url->key);
            g_ptr_array_add(keys, g_strdup(url->key));
        }
        g_assert_cmpint(g_str_equal(keys->pdata[0], keys->pdata[1]), ==,
                        host[0] == host[1] && path[0] == path[1]);
    }
}

TEST(another_port_is_another_remote_and_a_long_user_is_a_token)
{
    g_autoptr(Url) url =
        must(url_parse("https://ghp_0123456789abcdefghijklmn@a.test:8443/r", NULL, NULL));
    g_assert_cmpstr(url->key, ==, "a.test:8443/r");
    g_assert_cmpstr(url->text, ==, "https://a.test:8443/r");
    g_assert_cmpstr(url->token, ==, "ghp_0123456789abcdefghijklmn");
}

TEST(a_wrong_url_is_refused_without_being_repeated)
{
    for (const char *const *text =
             STRV("ext::sh -c secret", "git://a.test/secret", "-oProxyCommand=secret:r",
                  "ssh://-secret@a.test/r", "ssh://me:secret@a.test/r", "me:secret@a.test:r",
                  "https://me:secret/x@a.test/r", "https://*.test/secret", "https:///secret",
                  "https://a.test/r?token=secret", "https://a.test:99999/secret", "a.test:-secret",
                  "https://me:secret%zz@a.test/r", "https://a%0a:secret@a.test/r",
                  "https://a.test/secret\n", "file://host/secret", ":secret");
         *text; text++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(url_parse(*text, "/", &error));
        g_assert_true(error_is(error, ERROR_INVALID));
        g_assert_null(strstr(error->message, "secret"));
    }
}

TEST(any_text_is_parsed_or_refused)
{
    g_autoptr(GRand) dice = unit_dice();
    const char *const *pieces = STRV("https://", "ssh://", "a", ":", "@", "/", "[", "]",
                                     "]:", "::1", "%", ".git", "22", "-");
    for (int i = 0; i < 20000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int length = g_rand_int_range(dice, 0, 8); length > 0; length--)
            g_string_append(text, unit_pick(dice, pieces));
        g_autoptr(GError) error = NULL;
        g_autoptr(Url) url = url_parse(text->str, NULL, &error);
        g_assert_true(url ? *url->host && *url->host != '-' : error != NULL);
        g_autoptr(Url) module = url ? url_of_module(url, "../../m", NULL) : NULL;
        g_assert_true(!module || g_str_equal(module->host, url->host));
    }
}

TEST(a_submodule_stays_off_this_machine)
{
    static const char *const cases[][3] = {
        {"https://me@a.test/o/r.git", "../lib.git", "https://me@a.test/o/lib.git"},
        {"https://a.test/o/r/", "./lib", "https://a.test/o/r/lib"},
        {"https://a.test/o/r", "../../../../b.test/x", "https://a.test/b.test/x"},
        {"git@a.test:o/r.git", "../../p/lib", "git@a.test:p/lib"},
        {"a.test:/srv/r", "../lib", "a.test:/srv/lib"},
        {"https://a.test/r", "git@b.test:lib", "git@b.test:lib"},
        {"http://a.test/r", "http://b.test/lib", "http://b.test/lib"},
        {"https://a.test/r", "http://a.test/lib", NULL},
        {"https://a.test/r", "/usr", NULL},
        {"https://a.test/r", "file:///usr", NULL},
        {"https://a.test/r", "ext::sh", NULL},
        {"file:///usr/bin", "../lib", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(Url) parent = must(url_parse(cases[i][0], "/", NULL));
        g_autoptr(Url) module = url_of_module(parent, cases[i][1], NULL);
        g_assert_cmpstr(module ? module->text : NULL, ==, cases[i][2]);
    }
}

TEST(a_pool_is_one_persons_own)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autofree char *file = g_build_filename(folder->path, STORE_FILE, NULL);
    g_autoptr(Store) store = must(store_open(file, NULL));
    g_autofree char *team = NULL, *person = NULL, *mine = NULL, *theirs = NULL;
    g_assert_true(store_local_owner(store, &team, &person, NULL));
    g_autofree char *project = must(store_remote_project(store, team, "a.test/r", NULL));
    WorkspaceRow row = unit_row("id", "name", team, person, project);
    row.pool_key = "fix";
    g_assert_true(store_add_workspace(store, &row, NULL));
    g_assert_true(store_find_pooled(store, team, person, "a.test/r", "fix", &mine, NULL));
    g_assert_true(store_find_pooled(store, team, "another", "a.test/r", "fix", &theirs, NULL));
    g_assert_cmpstr(mine, ==, "id");
    g_assert_null(theirs);
}
