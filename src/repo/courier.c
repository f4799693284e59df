#include "repo/courier.h"

#include <fcntl.h>

#include "base/files.h"
#include "repo/git.h"
#include "wire/frame.h"
#include "wire/scope.h"

#define MESSAGE_MAX ((size_t)64 << 10)
#define LINES_MAX ((size_t)48 << 20)
#define CHUNK ((size_t)64 << 10)
/* The other side may be packing or checking a large repository. */
#define PATIENCE_MS (30 * 60 * 1000)

typedef enum { PIECE_MESSAGE = 1, PIECE_LINES, PIECE_CHUNK } Piece;

Courier courier_of(int fd, const Wait *wait, guint64 limit)
{
    io_set_nonblocking(fd);
    return (Courier){fd, wait, 0, limit};
}

static bool fail_as_broken(GError **error)
{
    if (errno == ECANCELED || errno == ETIMEDOUT)
        return fail_errno(error, "moving files");
    if (errno == EMSGSIZE || errno == EPROTO)
        return fail(error, ERROR_INVALID, "a part of the transfer is too large or out of place");
    return fail(error, ERROR_UNAVAILABLE, "the other side left in the middle of the transfer");
}

static bool put(const Courier *courier, Piece piece, const void *bytes, size_t size, GError **error)
{
    Wait wait = wait_within(courier->wait, PATIENCE_MS);
    Frame frame = {.type = piece, .payload = {(uint8_t *)bytes, size, size}};
    return frame_send(courier->fd, &frame, &wait) || fail_as_broken(error);
}

static bool get(const Courier *courier, Piece piece, size_t most, Frame *frame, GError **error)
{
    Wait wait = wait_within(courier->wait, PATIENCE_MS);
    return (frame_receive(courier->fd, most, &wait, frame) &&
            (frame->type == piece || refuse(EPROTO))) ||
           fail_as_broken(error);
}

bool courier_say(Courier *courier, json_t *message, GError **error)
{
    g_autofree char *line = json_to_line(message);
    json_decref(message);
    return put(courier, PIECE_MESSAGE, line, strlen(line), error);
}

json_t *courier_hear(Courier *courier, GError **error)
{
    auto_frame Frame frame = {0};
    if (!get(courier, PIECE_MESSAGE, MESSAGE_MAX, &frame, error))
        return NULL;
    json_t *message = json_loadb((const char *)frame.payload.data, frame.payload.size, 0, NULL);
    if (!message)
        fail(error, ERROR_INVALID, "a message of the transfer is not JSON");
    return message;
}

bool courier_send_lines(Courier *courier, const GString *lines, GError **error)
{
    return put(courier, PIECE_LINES, lines->str, lines->len, error);
}

char *courier_next_line(const GString *lines, gsize *at)
{
    const char *start = lines->str + *at, *end = memchr(start, '\n', lines->len - *at);
    if (!end)
        return NULL;
    *at += (gsize)(end - start) + 1;
    return g_strndup(start, (gsize)(end - start));
}

static bool are_plain(const GString *lines, bool only_ids)
{
    gsize at = 0;
    for (char *line; (line = courier_next_line(lines, &at));) {
        g_autofree char *id = line;
        id[strcspn(id, only_ids ? "" : " ")] = '\0';
        if (!git_is_id(id))
            return false;
    }
    return at == lines->len && strlen(lines->str) == lines->len;
}

GString *courier_receive_lines(Courier *courier, bool only_ids, GError **error)
{
    auto_frame Frame frame = {0};
    if (!get(courier, PIECE_LINES, LINES_MAX, &frame, error))
        return NULL;
    g_autoptr(GString) lines =
        g_string_new_len((const char *)frame.payload.data, (gssize)frame.payload.size);
    if (are_plain(lines, only_ids))
        return g_steal_pointer(&lines);
    fail(error, ERROR_INVALID, "a list in the transfer has something that is no object's id");
    return NULL;
}

bool courier_send_file(Courier *courier, const char *path, GError **error)
{
    auto_close int fd = open(path ? path : "/dev/null", O_RDONLY | O_CLOEXEC);
    g_autofree char *chunk = g_malloc(CHUNK);
    for (ssize_t got = 1; got > 0;) {
        got = fd < 0 ? -1 : read(fd, chunk, CHUNK);
        if (got < 0)
            return fail_errno(error, "cannot read %s", path);
        if (!put(courier, PIECE_CHUNK, chunk, (size_t)got, error))
            return false;
    }
    return true;
}

bool courier_receive_file(Courier *courier, const char *path, GChecksum *checksum, GError **error)
{
    if (!file_write(path, "", 0, error))
        return false;
    auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot store what was sent");
    for (;;) {
        auto_frame Frame frame = {0};
        if (!get(courier, PIECE_CHUNK, CHUNK, &frame, error))
            return false;
        const Buffer *chunk = &frame.payload;
        if (!chunk->size)
            return true;
        courier->received += chunk->size;
        if (courier->received > courier->limit)
            return fail(error, ERROR_TOO_LARGE, "more than %" G_GUINT64_FORMAT " MiB were sent",
                        courier->limit >> 20);
        if (checksum)
            g_checksum_update(checksum, chunk->data, (gssize)chunk->size);
        if (!io_write(fd, chunk->data, chunk->size, &wait_forever))
            return fail_errno(error, "cannot store what was sent");
    }
}

bool courier_read_id(const json_t *message, const char *name, bool is_required, const char **ret,
                     GError **error)
{
    const json_t *value = json_object_get(message, name);
    *ret = json_string_value(value);
    return (*ret ? git_is_id(*ret) : !is_required && (!value || json_is_null(value))) ||
           fail(error, ERROR_INVALID, "\"%s\" must be an object's id", name);
}
