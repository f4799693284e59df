#include "wire/bytes.h"

#include <endian.h>
#include <string.h>

#include "wire/scope.h"

void buffer_clear(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}

uint8_t *buffer_reserve(Buffer *buffer, size_t extra)
{
    if (!buffer->data || extra > buffer->capacity - buffer->size) {
        buffer->capacity = buffer->size * 2 + extra + 64;
        buffer->data = must(realloc(buffer->data, buffer->capacity));
    }
    return buffer->data + buffer->size;
}

void buffer_consume(Buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (buffer->size)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

void put_bytes(Buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void put_u32(Buffer *buffer, uint32_t value)
{
    put_bytes(buffer, &(uint32_t){htole32(value)}, sizeof value);
}

void put_u64(Buffer *buffer, uint64_t value)
{
    put_bytes(buffer, &(uint64_t){htole64(value)}, sizeof value);
}

void put_string(Buffer *buffer, const char *text)
{
    put_bytes(buffer, text, strlen(text) + 1);
}

void put_strings(Buffer *buffer, const char *const *list)
{
    uint32_t count = 0;
    while (list[count])
        count++;
    put_u32(buffer, count);
    for (uint32_t i = 0; i < count; i++)
        put_string(buffer, list[i]);
}

static const void *take(Reader *in, size_t size)
{
    if (size > in->left) {
        errno = EPROTO;
        return NULL;
    }
    const void *taken = in->at;
    in->at += size;
    in->left -= size;
    return taken;
}

bool take_u32(Reader *in, uint32_t *ret)
{
    uint32_t value;
    const void *bytes = take(in, sizeof value);
    if (!bytes)
        return false;
    memcpy(&value, bytes, sizeof value);
    *ret = le32toh(value);
    return true;
}

bool take_u64(Reader *in, uint64_t *ret)
{
    uint32_t low, high;
    if (!take_u32(in, &low) || !take_u32(in, &high))
        return false;
    *ret = (uint64_t)high << 32 | low;
    return true;
}

bool take_string(Reader *in, const char **ret)
{
    const char *text = take(in, in->left ? strnlen((const char *)in->at, in->left) + 1 : 1);
    if (!text)
        return false;
    *ret = text;
    return true;
}

bool take_strings(Reader *in, const char ***ret)
{
    uint32_t count;
    /* A string takes at least one byte, which bounds the allocation by the input. */
    if (!take_u32(in, &count) || count > in->left)
        return refuse(EPROTO);
    const char **list = must(calloc((size_t)count + 1, sizeof *list));
    for (uint32_t i = 0; i < count; i++) {
        if (!take_string(in, &list[i])) {
            free(list);
            return false;
        }
    }
    *ret = list;
    return true;
}

bool take_skip(Reader *in, size_t size)
{
    return !size || take(in, size);
}

bool take_big_endian(Reader *in, size_t width, uint32_t *ret)
{
    const uint8_t *bytes = take(in, width);
    if (!bytes)
        return false;
    *ret = 0;
    for (size_t i = 0; i < width; i++)
        *ret = *ret << 8 | bytes[i];
    return true;
}

bool take_counted(Reader *in, size_t width, Reader *ret)
{
    uint32_t size;
    if (!take_big_endian(in, width, &size) || size > in->left)
        return refuse(EPROTO);
    *ret = (Reader){in->at, size};
    return take_skip(in, size);
}
