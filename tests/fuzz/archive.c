/* Archives from a guest: read, written again, and unpacked. Images' layers too. */
#include "fuzz.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/files.h"
#include "replies.h"
#include "rootfs/layer.h"
#include "wire/archive.h"
#include "wire/tree.h"
#include "wire/unpack.h"

#define LONG_AGO 1
#define MEMBER_NAME_MAX 64

typedef enum { AS_ARCHIVE, AS_COPY, AS_LAYERS } Manner;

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

/* As with copy_of(), no name or link leads further than the bait. */
static void put_member(struct archive *tar, const char *line, const char *bait)
{
    static const mode_t types[] = {AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFREG, AE_IFIFO};
    const char *kinds = "fdshp", *kind = *line ? strchr(kinds, *line) : NULL;
    if (!kind || !line[1] || strlen(line) > MEMBER_NAME_MAX ||
        matches("(?s)\\A../|\\.\\..*\\.\\.", line))
        return;
    const char *places[] = {"a", "b/a", ".", "../bait", "../bait/a", bait};
    const char *target = places[(guchar)line[1] % COUNT(places)];
    struct archive_entry *member = archive_entry_new();
    archive_entry_set_pathname(member, line + 2);
    archive_entry_set_mode(member, types[kind - kinds] | 06555);
    archive_entry_set_symlink(member, *kind == 's' ? target : NULL);
    archive_entry_set_hardlink(member, *kind == 'h' ? target : NULL);
    archive_write_header(tar, member);
    archive_entry_free(member);
}

/* A tar has checksums, which no mutation would get right. So each line is a member: a letter for
 * its kind, a byte that chooses where a link leads, and its name. An empty line ends a layer. */
static void stack_layers(Reader input, int root, const char *bait)
{
    for (bool is_fit = true; is_fit && input.left;) {
        auto_close int file = memfd_create("layer", MFD_CLOEXEC);
        struct archive *tar = archive_write_new();
        archive_write_set_format_gnutar(tar);
        g_assert_cmpint(archive_write_open_fd(tar, file), ==, ARCHIVE_OK);
        for (Reader line; (line = take_until(&input, '\n')).left;) {
            g_autofree char *text = text_of(line);
            put_member(tar, text, bait);
        }
        archive_write_free(tar);
        lseek(file, 0, SEEK_SET);
        g_autoptr(GError) error = NULL;
        is_fit = explained(layer_unpack(file, root, true, &error), &error);
    }
}

static VisitResult inspect(void *manner, const TreeNode *node)
{
    g_assert_false(node->status.st_mode & (S_ISUID | S_ISGID | S_ISVTX));
    g_assert_false(S_ISFIFO(node->status.st_mode));
    g_assert_false(*(Manner *)manner == AS_COPY && !g_ascii_strcasecmp(node->name, ".git"));
    return VISIT_CONTINUE;
}

static void assert_untouched(const char *path)
{
    struct stat status;
    g_assert_no_errno(lstat(path, &status));
    g_assert_cmpint(status.st_mtime, ==, LONG_AGO);
    g_assert_true(S_ISDIR(status.st_mode) || status.st_nlink == 1);
}

static void unpack_beside_bait(Reader input, Manner manner)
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
    if (manner == AS_LAYERS)
        stack_layers(input, root, bait);
    else if (manner == AS_COPY)
        unpack_copy(&archive, inside, input.left % 2 ? "name" : ".");
    else
        unpack_all(&archive, root);

    for (const char *const *path = outside; *path; path++)
        assert_untouched(*path);
    g_assert_true(tree_walk(root, ".", NULL, inspect, &manner));
    g_assert_true(tree_remove(AT_FDCWD, inside));
}

static void try_unpack(Reader input)
{
    unpack_beside_bait(input, AS_ARCHIVE);
}

static void try_copy(Reader input)
{
    unpack_beside_bait(input, AS_COPY);
}

static void try_layers(Reader input)
{
    unpack_beside_bait(input, AS_LAYERS);
}

const Target archive_target = {
    "archive",
    2048,
    "wire/archive.c wire/unpack.c wire/tree.c rootfs/layer.c engine/sandbox_files.c "
    "sandbox/entries.c sandbox/saving.c sandbox/snapshot.c sandbox/transfer.c",
    {
        {"entries", try_entries},
        {"unpack", try_unpack},
        {"copy", try_copy},
        {"layers", try_layers},
        {"descriptions", try_descriptions},
        {"listing", try_listing},
        {"verdicts", try_verdicts},
        {"fetch", try_fetch},
        {"save", try_save},
    },
};
