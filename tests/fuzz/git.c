/* Hostile names and files, into the real git and out again. What git prints is trusted for its
 * form, so it is not made up here, and a run takes some milliseconds. */
#include "fuzz.h"

#include <sys/stat.h>

#include "base/files.h"
#include "policy/names.h"
#include "repo/lfs.h"
#include "repo/modules.h"

#define EMPTY_TREE "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

/* A submodule's entry needs no object. */
static const Blob link_to_commit = {MODE_SUBMODULE, "1234567890123456789012345678901234567890"};

static Scratch *repository_new(Git *ret_git)
{
    Scratch *scratch = must(scratch_new(g_get_tmp_dir(), NULL));
    g_assert_true(git_create(scratch->path, "sha1", NULL, false, NULL));
    *ret_git = (Git){.git_dir = scratch->path, .wait = &wait_forever};
    return scratch;
}

/* Those of the names that one draft could hold together. */
static Listing *take_names(Reader input)
{
    Listing *listing = listing_new();
    while (input.left) {
        g_autofree char *name = text_of(take_until(&input, '\0'));
        g_autoptr(GHashTable) folders = paths_ancestors(listing);
        if (name_fits_draft(name) && !paths_cover(listing, name) &&
            !g_hash_table_contains(folders, name))
            listing_set(listing, name, &link_to_commit);
    }
    return listing;
}

/* Each name ends in a NUL. A tree has exactly those that were put in it. */
static void try_names(Reader input)
{
    g_autoptr(Listing) names = take_names(input);
    guint count = g_hash_table_size(names);
    if (!count)
        return;
    Git git;
    g_autoptr(Scratch) scratch = repository_new(&git);
    g_autoptr(GError) error = NULL;
    g_autofree char *tree = tree_edit(&git, NULL, names, &error);
    g_assert_no_error(error);
    g_autoptr(Listing) listed = tree_list(&git, tree, names, &error);
    g_assert_no_error(error);
    g_autoptr(GPtrArray) changes = tree_compare(&git, EMPTY_TREE, tree, true, &error);
    g_assert_no_error(error);

    g_assert_cmpuint(g_hash_table_size(listed), ==, count);
    g_assert_cmpuint(changes->len, ==, count);
    for (guint i = 0; i < count; i++) {
        const Change *change = changes->pdata[i];
        g_assert_true(change->status == 'A' && blob_equal(&change->after, &link_to_commit));
        g_assert_true(blob_equal(g_hash_table_lookup(listed, change->path), &link_to_commit));
    }
}

static Blob store_file(const Git *git, Reader content)
{
    g_autoptr(GString) text = g_string_new_len((const char *)content.at, (gssize)content.left);
    g_autofree char *id =
        must(git_line(git, STRV("hash-object", "-w", "--stdin"), &(GitIo){text}, NULL));
    Blob blob = {S_IFREG | 0644};
    g_strlcpy(blob.id, id, sizeof blob.id);
    return blob;
}

/* A .gitmodules, in a tree with the submodules "a" and "b/c". */
static void try_modules(Reader input)
{
    Git git;
    g_autoptr(Scratch) scratch = repository_new(&git);
    Blob file = store_file(&git, input);
    g_autoptr(Listing) entries = listing_new();
    listing_set(entries, ".gitmodules", &file);
    listing_set(entries, "a", &link_to_commit);
    listing_set(entries, "b/c", &link_to_commit);
    g_autofree char *tree = must(tree_edit(&git, NULL, entries, NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) modules = modules_in(&git, tree, NULL, &error);
    g_assert_no_error(error);
    for (guint i = 0; i < modules->len; i++) {
        const Module *module = modules->pdata[i];
        g_assert_true(g_strv_contains(STRV("a", "b/c"), module->path));
        g_assert_true(matches("\\A\\.git/modules/(?!\\.\\.?\\z)[^/]+\\z", module->git_dir));
        g_assert_false(module->url && strchr(module->url, '\n'));
    }
}

/* It is asked for twice, so that its content has the chance to be taken for the next heading. */
static void try_pointer(Reader input)
{
    Git git;
    g_autoptr(Scratch) scratch = repository_new(&git);
    Blob file = store_file(&git, input);
    g_autoptr(GString) ids = g_string_new(NULL);
    g_string_printf(ids, "%s\n%s\n%s\n", file.id, link_to_commit.id, file.id);
    g_autoptr(GHashTable) pointers = must(lfs_read_pointers(&git, ids, NULL));
    const char *oid = g_hash_table_lookup(pointers, file.id);
    g_assert_cmpuint(g_hash_table_size(pointers), ==, oid != NULL);
    g_assert_true(!oid || matches("\\A[0-9a-f]{64}\\z", oid));
}

const Target git_target = {
    "git",
    1200,
    "repo/trees.c repo/modules.c",
    {{"names", try_names}, {"modules", try_modules}, {"pointer", try_pointer}},
};
