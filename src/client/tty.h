/* Our own terminal, while a command has one inside that stands for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether stdin and stdout are a terminal on which we are in the foreground. */
bool tty_is_ours(void);
uint32_t tty_window(void);

/* In raw mode every key goes inside, Ctrl-C and Ctrl-Z too. In the background this does nothing. */
void tty_make_raw(void);
void tty_restore(void);
bool tty_is_raw(void);
