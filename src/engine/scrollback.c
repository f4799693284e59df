#include "engine/scrollback.h"

#include <string.h>

const char *scrollback_at(const Scrollback *scrollback, guint64 at, size_t *ret_size)
{
    size_t index = at % SCROLLBACK_MAX;
    *ret_size = MIN(scrollback->end - at, SCROLLBACK_MAX - index);
    return scrollback->ring + index;
}

static void forget_until(Scrollback *scrollback, guint64 start)
{
    for (size_t size; scrollback->start < start; scrollback->start += size) {
        const char *oldest = scrollback_at(scrollback, scrollback->start, &size);
        size = MIN(size, start - scrollback->start);
        screen_feed(&scrollback->screen, oldest, size);
    }
}

void scrollback_add(Scrollback *scrollback, const char *bytes, size_t size)
{
    if (scrollback->end + size > SCROLLBACK_MAX)
        forget_until(scrollback, scrollback->end + size - SCROLLBACK_MAX);
    size_t index = scrollback->end % SCROLLBACK_MAX, fitting = MIN(size, SCROLLBACK_MAX - index);
    memcpy(scrollback->ring + index, bytes, fitting);
    memcpy(scrollback->ring, bytes + fitting, size - fitting);
    scrollback->end += size;
}
