/* The encoding of every payload: little-endian integers, and strings that end in NUL.
 * Bytes from a peer are taken apart by a Reader and by nothing else. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

void buffer_clear(Buffer *buffer);
#define auto_buffer __attribute__((cleanup(buffer_clear)))

/* Makes room for `extra` more bytes and returns where they go. The caller adds to `size`. */
uint8_t *buffer_reserve(Buffer *buffer, size_t extra);

/* Removes `count` bytes from the front. */
void buffer_consume(Buffer *buffer, size_t count);

void put_bytes(Buffer *buffer, const void *data, size_t size);
void put_u32(Buffer *buffer, uint32_t value);
void put_u64(Buffer *buffer, uint64_t value);
void put_string(Buffer *buffer, const char *text);
void put_strings(Buffer *buffer, const char *const *list);

typedef struct {
    const uint8_t *at;
    size_t left;
} Reader;

static inline Reader reader_of(const Buffer *buffer)
{
    return (Reader){buffer->data, buffer->size};
}

/* Each fails with EPROTO when the input is cut short. Strings point into the input. */
bool take_u32(Reader *in, uint32_t *ret);
bool take_u64(Reader *in, uint64_t *ret);
bool take_string(Reader *in, const char **ret);

/* The list ends in NULL. The caller frees it, but not its strings. */
bool take_strings(Reader *in, const char ***ret);

/* For other people's protocols: a number of 1 to 4 bytes, and bytes that follow such a count. */
bool take_big_endian(Reader *in, size_t width, uint32_t *ret);
bool take_counted(Reader *in, size_t width, Reader *ret);
bool take_skip(Reader *in, size_t size);
