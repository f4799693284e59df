/* Files, or a list of them, as a stream of entries that closes with ENTRY_END or ENTRY_FAILED.
 *
 * An entry is a fixed header and a path. ENTRY_FILE and ENTRY_LINK are followed by their content
 * in sized chunks, so a file that changes while it is read cannot put the stream out of step.
 * Reading checks every size, and passes only plain paths (tree.h). */
#pragma once

#include <limits.h>

#include "wire/bytes.h"
#include "wire/io.h"
#include "wire/tree.h"

typedef enum {
    ENTRY_END,
    ENTRY_FAILED, /* `mode` is an errno, and `path` whatever it is about. */
    ENTRY_FILE,
    ENTRY_LINK,
    ENTRY_FOLDER,
    ENTRY_REMOVE,     /* Remove this file, and the folders that this leaves empty. */
    ENTRY_NAME,       /* A path, with its status where known, and no content. */
    ENTRY_UNREADABLE, /* Something is here that cannot be read, or is no file, link or folder. */
    ENTRY_HIDDEN,     /* A layer hides what the layers below have here. */
    ENTRY_KINDS,
} EntryKind;

typedef struct {
    EntryKind kind;
    uint32_t mode;
    uint64_t size, inode, modified_ns, changed_ns;
    const char *path;
} Entry;

Entry entry_from_status(EntryKind kind, const char *path, const struct stat *status);

#define ARCHIVE_MEMORY_MAX ((size_t)256 << 20)

/* With `fd` -1, entries collect in `out`, up to that limit, and are read from `in`. */
typedef struct {
    int fd;
    Wait wait;
    Buffer out, in;
    size_t taken;
    /* The latest entry's path. After a failure, on either side, the path that it concerns. */
    char path[PATH_MAX];
    bool peer_failed;
} Archive;

void archive_clear(Archive *archive);
#define auto_archive __attribute__((cleanup(archive_clear)))

bool archive_put(Archive *archive, const Entry *entry);
bool archive_put_name(Archive *archive, EntryKind kind, const char *path);
bool archive_put_chunk(Archive *archive, const void *data, size_t size); /* Size 0 is the last. */
bool archive_put_text(Archive *archive, const char *path, const char *text);

bool archive_flush(Archive *archive);

/* Closes the list, as failed with errno unless `ok`, and sends what is buffered. */
bool archive_finish(Archive *archive, bool ok);

/* ENTRY_FAILED is not returned but fails, with the peer's errno. */
bool archive_get(Archive *archive, Entry *ret);
bool archive_get_chunk(Archive *archive, Reader *ret);

/* Finishes, then reads the receiver's verdict, which explains a failure to send if any does. */
bool archive_finish_and_confirm(Archive *archive, bool ok);
