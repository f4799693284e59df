#include "wire/archive.h"

#include <stdio.h>
#include <string.h>

#include "wire/scope.h"

#define ENTRY_HEADER_SIZE 44
#define CHUNK_MAX ((size_t)64 << 10)
#define ERRNO_MAX 4095

static uint64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

Entry entry_from_status(EntryKind kind, const char *path, const struct stat *status)
{
    return (Entry){
        .kind = kind,
        .mode = status->st_mode,
        .size = (uint64_t)status->st_size,
        .inode = status->st_ino,
        .modified_ns = nanoseconds(status->st_mtim),
        .changed_ns = nanoseconds(status->st_ctim),
        .path = path,
    };
}

void archive_clear(Archive *archive)
{
    buffer_clear(&archive->out);
    buffer_clear(&archive->in);
    close_fd(&archive->fd);
}

static bool flush(Archive *archive, size_t threshold)
{
    if (archive->fd < 0)
        return archive->out.size <= ARCHIVE_MEMORY_MAX || refuse(EFBIG);
    if (archive->out.size < threshold)
        return true;
    size_t size = archive->out.size;
    archive->out.size = 0;
    return io_write(archive->fd, archive->out.data, size, &archive->wait);
}

bool archive_flush(Archive *archive)
{
    return flush(archive, 0);
}

bool archive_put(Archive *archive, const Entry *entry)
{
    Buffer *out = &archive->out;
    put_u32(out, entry->kind);
    put_u32(out, entry->mode);
    put_u64(out, entry->size);
    put_u64(out, entry->inode);
    put_u64(out, entry->modified_ns);
    put_u64(out, entry->changed_ns);
    put_u32(out, (uint32_t)strlen(entry->path) + 1);
    put_string(out, entry->path);
    return flush(archive, CHUNK_MAX);
}

bool archive_put_name(Archive *archive, EntryKind kind, const char *path)
{
    return archive_put(archive, &(Entry){.kind = kind, .mode = 0755, .path = path});
}

bool archive_put_chunk(Archive *archive, const void *data, size_t size)
{
    size_t done = 0;
    do {
        size_t part = size - done < CHUNK_MAX ? size - done : CHUNK_MAX;
        put_u32(&archive->out, (uint32_t)part);
        if (part)
            put_bytes(&archive->out, (const char *)data + done, part);
        done += part;
    } while (done < size);
    return flush(archive, CHUNK_MAX);
}

bool archive_put_text(Archive *archive, const char *path, const char *text)
{
    return archive_put(archive, &(Entry){.kind = ENTRY_FILE, .mode = 0644, .path = path}) &&
           (!*text || archive_put_chunk(archive, text, strlen(text))) &&
           archive_put_chunk(archive, NULL, 0);
}

bool archive_finish(Archive *archive, bool ok)
{
    int code = errno;
    Entry last = {.kind = ENTRY_END, .path = ""};
    if (!ok)
        last = (Entry){.kind = ENTRY_FAILED, .mode = (uint32_t)code, .path = archive->path};
    bool sent = archive_put(archive, &last) && flush(archive, 0);
    return ok ? sent : refuse(code);
}

/* The bytes stay valid until the next read. */
static bool take_exactly(Archive *archive, size_t size, Reader *ret)
{
    Buffer *in = &archive->in;
    while (in->size - archive->taken < size) {
        buffer_consume(in, archive->taken);
        archive->taken = 0;
        ssize_t got = archive->fd < 0 ? 0
                                      : io_read(archive->fd, buffer_reserve(in, CHUNK_MAX),
                                                CHUNK_MAX, &archive->wait);
        if (got <= 0)
            return refuse(got ? errno : EPIPE);
        in->size += (size_t)got;
    }
    *ret = (Reader){in->data + archive->taken, size};
    archive->taken += size;
    return true;
}

bool archive_get(Archive *archive, Entry *ret)
{
    Entry entry = {.path = archive->path};
    uint32_t kind, path_size;
    const char *path;
    Reader in;
    if (!take_exactly(archive, ENTRY_HEADER_SIZE, &in) || !take_u32(&in, &kind) ||
        !take_u32(&in, &entry.mode) || !take_u64(&in, &entry.size) ||
        !take_u64(&in, &entry.inode) || !take_u64(&in, &entry.modified_ns) ||
        !take_u64(&in, &entry.changed_ns) || !take_u32(&in, &path_size))
        return false;
    if (kind >= ENTRY_KINDS || path_size > PATH_MAX)
        return refuse(EPROTO);
    if (!take_exactly(archive, path_size, &in) || !take_string(&in, &path))
        return false;
    snprintf(archive->path, sizeof archive->path, "%s", path);

    entry.kind = kind;
    if (kind == ENTRY_FAILED) {
        archive->peer_failed = true;
        return refuse(entry.mode && entry.mode <= ERRNO_MAX ? (int)entry.mode : EPROTO);
    }
    if (in.left || (kind != ENTRY_END && !path_is_plain(path)))
        return refuse(EPROTO);
    *ret = entry;
    return true;
}

bool archive_get_chunk(Archive *archive, Reader *ret)
{
    Reader in;
    uint32_t size;
    if (!take_exactly(archive, sizeof size, &in) || !take_u32(&in, &size))
        return false;
    return size <= CHUNK_MAX ? take_exactly(archive, size, ret) : refuse(EPROTO);
}

bool archive_finish_and_confirm(Archive *archive, bool ok)
{
    if (!archive_finish(archive, ok) && errno != EPIPE && errno != ECONNRESET)
        return false;
    Entry verdict;
    return archive_get(archive, &verdict) && ((ok && verdict.kind == ENTRY_END) || refuse(EPROTO));
}
