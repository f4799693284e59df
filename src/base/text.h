/* Text as editors save it. */
#pragma once

#include <stddef.h>
#include <string.h>

/* What some editors put at the start of a UTF-8 file. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The bytes that such a mark takes at the start of `text`, or 0. */
static inline size_t text_mark_size(const char *text)
{
    size_t size = strlen(BYTE_ORDER_MARK);
    return strncmp(text, BYTE_ORDER_MARK, size) == 0 ? size : 0;
}
