/* The modes that a program has put its terminal in, such as the other screen, the mouse and
 * bracketed paste. A terminal that joins later must be put in them, and one that leaves taken out.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SCREEN_MODES_MAX 32

/* All zeros is a terminal as it is at first. */
typedef struct {
    struct {
        guint16 number;
        bool is_set;
    } modes[SCREEN_MODES_MAX];
    size_t mode_count;
    guint keyboard, other_keys; /* The kitty protocol's flags, and xterm's modifyOtherKeys. */
    char sequence[48];          /* What has come of one that is not complete. */
    size_t length;
} Screen;

void screen_feed(Screen *screen, const char *bytes, size_t size);
void screen_append_entry(const Screen *screen, GString *out);
void screen_append_exit(const Screen *screen, GString *out);
