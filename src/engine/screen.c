#include "engine/screen.h"

#include <stdlib.h>
#include <string.h>

#define ESC "\033"

enum { AUTO_WRAP = 7, CURSOR_SHOWN = 25, FRAME_UNDER_WAY = 2026 };

static bool is_set_at_first(guint number)
{
    return number == AUTO_WRAP || number == CURSOR_SHOWN;
}

static void note_mode(Screen *screen, guint16 number, bool is_set)
{
    size_t at = 0;
    while (at < screen->mode_count && screen->modes[at].number != number)
        at++;
    if (at == SCREEN_MODES_MAX || !number || number == FRAME_UNDER_WAY)
        return;
    screen->mode_count = MAX(screen->mode_count, at + 1);
    screen->modes[at].number = number;
    screen->modes[at].is_set = is_set;
}

/* `body` is what stands between "ESC [" and `last`. */
static void read_sequence(Screen *screen, char *body, char last)
{
    if (*body == '?' && (last == 'h' || last == 'l')) {
        while (*body == '?' || *body == ';')
            note_mode(screen, (guint16)strtoul(body + 1, &body, 10), last == 'h');
    } else if (last == 'u' && *body && strchr("<=>", *body)) {
        screen->keyboard = *body == '<' ? 0 : (guint)strtoul(body + 1, NULL, 10);
    } else if (last == 'm' && g_str_has_prefix(body, ">4")) {
        screen->other_keys = body[2] == ';' ? (guint)strtoul(body + 3, NULL, 10) : 0;
    }
}

void screen_feed(Screen *screen, const char *bytes, size_t size)
{
    for (const char *c = bytes; c < bytes + size; c++) {
        if (*c == *ESC) {
            screen->length = 1;
        } else if (screen->length == 1) {
            screen->length = *c == '[' ? 2 : 0;
        } else if (screen->length && *c >= ' ' && *c < '@' &&
                   screen->length + 1 < sizeof screen->sequence) {
            screen->sequence[screen->length++] = *c;
        } else if (screen->length) {
            screen->sequence[screen->length] = '\0';
            read_sequence(screen, screen->sequence + 2, *c);
            screen->length = 0;
        }
    }
}

static void append_modes(const Screen *screen, GString *out, bool is_entering)
{
    for (size_t i = 0; i < screen->mode_count; i++) {
        guint number = screen->modes[i].number;
        if (screen->modes[i].is_set != is_set_at_first(number))
            g_string_append_printf(out, ESC "[?%u%c", number,
                                   screen->modes[i].is_set == is_entering ? 'h' : 'l');
    }
    if (screen->other_keys)
        g_string_append_printf(out, ESC "[>4;%um", is_entering ? screen->other_keys : 0);
}

/* Each screen has a keyboard stack of its own, hence the order in these two. */
void screen_append_entry(const Screen *screen, GString *out)
{
    append_modes(screen, out, true);
    if (screen->keyboard)
        g_string_append_printf(out, ESC "[>%uu", screen->keyboard);
    g_string_append(out, ESC "[H" ESC "[2J");
}

void screen_append_exit(const Screen *screen, GString *out)
{
    g_string_append_printf(out, "%s" ESC "[0m" ESC "[999B\r\n", screen->keyboard ? ESC "[<u" : "");
    append_modes(screen, out, false);
}
