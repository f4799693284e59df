#include "client/tty.h"

#include <termios.h>
#include <unistd.h>

#include "wire/window.h"

static struct termios usual;
static bool is_raw;

bool tty_is_ours(void)
{
    return isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

uint32_t tty_window(void)
{
    return window_get(STDIN_FILENO);
}

void tty_make_raw(void)
{
    if (is_raw || !tty_is_ours() || tcgetattr(STDIN_FILENO, &usual) < 0)
        return;
    struct termios raw = usual;
    cfmakeraw(&raw);
    is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

void tty_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &usual);
    is_raw = false;
}

bool tty_is_raw(void)
{
    return is_raw;
}
