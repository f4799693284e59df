/* From an archive into a folder. Nothing is written through a link or outside the folder, and
 * no file gets a set-id bit. A file that is there already is replaced whole or not at all, and a
 * file and a folder never give way to each other unless the folder is empty. */
#pragma once

#include "wire/archive.h"

typedef struct {
    int root;
    bool is_copy;        /* A file that is replaced keeps its permissions, as with cp(1). */
    uint64_t bytes_left; /* More content than this gives EFBIG. */
} Unpacking;

/* Writes the entry that was just read, with the content that follows it. */
bool unpack_entry(Archive *archive, Unpacking *unpacking, const Entry *entry);

/* Makes the folder agree with every entry, to the archive's end. */
bool unpack_all(Archive *archive, int root);

/* Receives what pack_copy() sent, as cp(1) would: into `path` as `name` if that is a folder,
 * and otherwise as `path` itself. */
bool unpack_copy(Archive *archive, const char *path, const char *name);
