/* Archives, and the folders that they are packed from and unpacked into. */
#include <fcntl.h>

#include "unit.h"
#include "wire/pack.h"
#include "wire/unpack.h"

#define SAMPLE                                                                                     \
    "mkdir -p from/a/b from/empty to outside; cd from; seq 40000 > a/b/big; : > none; "            \
    "echo x > run; chmod 755 run; ln -s ../outside link; touch -d @1000000000 a/b/big"

#define DESCRIBE                                                                                   \
    "find . -mindepth 1 \\( -type f -printf '%p %m %T@ ' -exec cksum {} \\; \\) -o -printf '%p "   \
    "%y %l\\n' | sort"

static void rewind_archive(Archive *archive)
{
    archive->in = archive->out;
    archive->out = (Buffer){0};
}

static int open_in(const Scratch *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    return folder_open(path, NULL);
}

TEST(a_tree_comes_through_whole)
{
    g_autoptr(Scratch) folder = unit_folder();
    unit_assert_sh(folder, SAMPLE "; cd ../to; mkdir run; ln -s ../outside/x none", "");
    auto_close int from = open_in(folder, "from"), to = open_in(folder, "to");
    auto_archive Archive archive = {.fd = -1};
    g_assert_true(archive_finish(&archive, pack_tree(&archive, from, ".", NULL)));
    rewind_archive(&archive);
    g_assert_true(unpack_all(&archive, to));
    g_autofree char *expected = unit_sh(folder, "cd from; " DESCRIBE);
    unit_assert_sh(folder, "ls outside; cd to; " DESCRIBE, expected);
}

TEST(only_plain_paths_are_read)
{
    g_autofree char *too_long = g_strnfill(NAME_MAX + 1, 'x');
    for (const char *const *path =
             STRV("", "/etc/x", "../x", "a/../../x", "a//b", "./a", "a/", "a/.", "..", too_long);
         *path; path++) {
        auto_archive Archive archive = {.fd = -1};
        archive_put_text(&archive, *path, "x");
        rewind_archive(&archive);
        g_assert_false(archive_get(&archive, &(Entry){0}));
        g_assert_cmpint(errno, ==, EPROTO);
    }
    g_assert_true(path_is_plain("a/.../..b/.c"));
}

static void put_link(Archive *archive, const char *path, const char *target)
{
    archive_put_name(archive, ENTRY_LINK, path);
    archive_put_chunk(archive, target, strlen(target));
    archive_put_chunk(archive, NULL, 0);
}

TEST(a_copy_cannot_leave_its_name_or_pass_through_its_own_link)
{
    for (const char *const *path =
             STRV("other", "itemized", COPY_LABEL "/a/.Git/config", COPY_LABEL "/link/planted");
         *path; path++) {
        g_autoptr(Scratch) folder = unit_folder();
        unit_assert_sh(folder, "mkdir to outside", "");
        auto_archive Archive archive = {.fd = -1};
        put_link(&archive, COPY_LABEL "/link", "../../outside");
        archive_put_text(&archive, *path, "x");
        archive_finish(&archive, true);
        rewind_archive(&archive);
        g_autofree char *to = g_build_filename(folder->path, "to", NULL);
        g_assert_false(unpack_copy(&archive, to, "copy"));
        unit_assert_sh(folder, "find . ! -type d", "./to/copy/link\n");
    }
}

TEST(a_cut_file_does_not_replace_the_old_one)
{
    g_autoptr(Scratch) folder = unit_folder();
    unit_assert_sh(folder, "echo old > file", "");
    auto_close int root = open_in(folder, ".");
    auto_archive Archive archive = {.fd = -1};
    archive_put_text(&archive, "file", "new and longer");
    archive.out.size -= 6;
    rewind_archive(&archive);
    g_assert_false(unpack_all(&archive, root));
    unit_assert_sh(folder, "ls -A; cat file", "file\nold\n");
}

TEST(content_is_bounded)
{
    g_autoptr(Scratch) folder = unit_folder();
    auto_close int root = open_in(folder, ".");
    auto_archive Archive archive = {.fd = -1};
    archive_put_text(&archive, "file", "12345");
    rewind_archive(&archive);
    Entry entry;
    g_assert_true(archive_get(&archive, &entry));
    g_assert_false(unpack_entry(&archive, &(Unpacking){.root = root, .bytes_left = 4}, &entry));
    g_assert_cmpint(errno, ==, EFBIG);
}

TEST(damaged_archives_write_nothing_outside)
{
    g_autoptr(Scratch) folder = unit_folder();
    unit_assert_sh(folder, "mkdir outside", "");
    auto_close int top = open_in(folder, ".");
    g_autoptr(GRand) dice = unit_dice();
    guint accepted = 0;
    for (int round = 0; round < 3000; round++) {
        g_assert_true(tree_remove(top, "to") && mkdirat(top, "to", 0700) == 0);
        auto_close int to = open_in(folder, "to");
        /* Each of these is one or two bytes from leading outside. */
        auto_archive Archive archive = {.fd = -1};
        put_link(&archive, "aa", "../outside");
        archive_put_text(&archive, "aa-file", "text");
        archive_put_name(&archive, ENTRY_FOLDER, ".b/outside/x");
        archive_put_name(&archive, ENTRY_REMOVE, ".c/outside");
        archive_finish(&archive, true);
        rewind_archive(&archive);
        for (int hits = g_rand_int_range(dice, 1, 5); hits; hits--)
            archive.in.data[g_rand_int_range(dice, 0, (int)archive.in.size)] =
                "./\0\2\3\377"[g_rand_int_range(dice, 0, 6)];
        accepted += unpack_all(&archive, to);
    }
    g_assert_cmpuint(accepted, >, 100);
    g_assert_cmpuint(accepted, <, 2900);
    unit_assert_sh(folder, "ls . outside", ".:\noutside\nto\n\noutside:\n");
}

TEST(any_tree_can_be_removed)
{
    g_autoptr(Scratch) folder = unit_folder();
    unit_assert_sh(
        folder,
        "mkdir -p kept/x gone/lifted-0/x gone/shut/in; ln -s ../kept gone/link; chmod 0 gone/shut",
        "");
    auto_close int root = open_in(folder, ".");
    auto_close int deep = open_in(folder, "gone");
    for (int depth = 0; depth < 3000; depth++) {
        auto_close int above = deep;
        g_assert_no_errno(mkdirat(above, "d", 0700));
        deep = openat(above, "d", O_RDONLY | O_CLOEXEC);
    }
    g_assert_true(tree_remove(root, "gone"));
    unit_assert_sh(folder, "find .", ".\n./kept\n./kept/x\n");
}
