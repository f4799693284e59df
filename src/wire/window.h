/* A terminal's size as one number: rows in the upper half, columns in the lower. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

static inline uint32_t window_get(int terminal)
{
    struct winsize size = {0};
    ioctl(terminal, TIOCGWINSZ, &size);
    return (uint32_t)size.ws_row << 16 | size.ws_col;
}

static inline void window_set(int terminal, uint32_t window)
{
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){window >> 16, window & 0xffff, 0, 0});
}
