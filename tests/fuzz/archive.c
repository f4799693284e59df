/* Archives from a guest: read, written again, and unpacked. */
#include "fuzz.h"

#include <fcntl.h>

#include "base/files.h"
#include "wire/archive.h"
#include "wire/tree.h"
#include "wire/unpack.h"

#define LONG_AGO 1

static Archive archive_of(Reader bytes)
{
    Archive archive = {.fd = -1};
    put_bytes(&archive.in, bytes.at, bytes.left);
    return archive;
}

static void assert_stays_inside(const char *path)
{
    g_autofree char *whole = g_strconcat("/top/", path, NULL);
    g_autofree char *plain = g_canonicalize_filename(whole, NULL);
    g_assert_cmpstr(plain, ==, whole);
}

static bool copy_content(Archive *from, Archive *to, const char *instead)
{
    for (Reader chunk; archive_get_chunk(from, &chunk);) {
        if (chunk.left && instead)
            archive_put_chunk(to, instead, strlen(instead));
        else
            archive_put_chunk(to, chunk.at, chunk.left);
        if (!chunk.left)
            return true;
    }
    return false;
}

/* All that can be read. With `bait`, each link leads there or to a file in it, so that even an
 * unpacker that followed links would write nowhere else. */
static Archive copy_of(Reader input, const char *bait)
{
    auto_archive Archive from = archive_of(input);
    Archive to = {.fd = -1};
    for (Entry entry; archive_get(&from, &entry);) {
        g_assert_true(archive_put(&to, &entry));
        if (entry.kind == ENTRY_END)
            break;
        assert_stays_inside(entry.path);
        g_autofree char *target = bait && entry.kind == ENTRY_LINK
                                      ? g_strconcat(bait, entry.size % 2 ? "/a" : "", NULL)
                                      : NULL;
        if ((entry.kind == ENTRY_FILE || entry.kind == ENTRY_LINK) &&
            !copy_content(&from, &to, target))
            break;
    }
    return to;
}

static void try_entries(Reader input)
{
    auto_archive Archive copy = copy_of(input, NULL);
    g_assert_true(begins(input, reader_of(&copy.out)));
}

static VisitResult inspect(void *is_copy, const TreeNode *node)
{
    g_assert_false(node->status.st_mode & (S_ISUID | S_ISGID | S_ISVTX));
    g_assert_false(*(bool *)is_copy && !g_ascii_strcasecmp(node->name, ".git"));
    return VISIT_CONTINUE;
}

static void assert_untouched(const char *path)
{
    struct stat status;
    g_assert_no_errno(lstat(path, &status));
    g_assert_cmpint(status.st_mtime, ==, LONG_AGO);
}

static void unpack_beside_bait(Reader input, bool is_copy)
{
    g_autoptr(Scratch) scratch = must(scratch_new(g_get_tmp_dir(), NULL));
    g_autofree char *inside = g_build_filename(scratch->path, "inside", NULL);
    g_autofree char *bait = g_build_filename(scratch->path, "bait", NULL);
    g_autofree char *file = g_build_filename(bait, "a", NULL);
    g_assert_true(folder_make(inside, NULL) && file_write(file, "", 0, NULL));
    const char *const *outside = STRV(scratch->path, bait, file);
    for (const char *const *path = outside; *path; path++)
        utimensat(AT_FDCWD, *path, (struct timespec[]){{LONG_AGO}, {LONG_AGO}}, 0);

    auto_archive Archive baited = copy_of(input, bait);
    auto_archive Archive archive = archive_of(reader_of(&baited.out));
    auto_close int root = folder_open(inside, NULL);
    if (is_copy)
        unpack_copy(&archive, inside, input.left % 2 ? "name" : ".");
    else
        unpack_all(&archive, root);

    for (const char *const *path = outside; *path; path++)
        assert_untouched(*path);
    g_assert_true(tree_walk(root, ".", NULL, inspect, &is_copy));
    g_assert_true(tree_remove(AT_FDCWD, inside));
}

static void try_unpack(Reader input)
{
    unpack_beside_bait(input, false);
}

static void try_copy(Reader input)
{
    unpack_beside_bait(input, true);
}

const Target archive_target = {
    "archive",
    2048,
    "wire/archive.c wire/unpack.c wire/tree.c",
    {{"entries", try_entries}, {"unpack", try_unpack}, {"copy", try_copy}},
};
