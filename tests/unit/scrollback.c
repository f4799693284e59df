#include "engine/scrollback.h"

#include "unit.h"

static void assert_holds(const Scrollback *scrollback, const GByteArray *all, guint64 from)
{
    for (size_t size; from < scrollback->end; from += size) {
        const char *bytes = scrollback_at(scrollback, from, &size);
        g_assert_cmpuint(size, >, 0);
        g_assert_cmpmem(bytes, size, all->data + from, size);
    }
}

TEST(the_latest_is_held_whatever_the_pieces)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(GByteArray) all = unit_random_bytes(dice, 4 * SCROLLBACK_MAX);
    g_autofree Scrollback *scrollback = g_new0(Scrollback, 1);
    for (size_t at = 0, size; at < all->len; at += size) {
        size = (size_t)g_rand_int_range(dice, 0, 1 << g_rand_int_range(dice, 1, 21));
        size = MIN(size, all->len - at);
        scrollback_add(scrollback, (char *)all->data + at, size);
        g_assert_cmpuint(scrollback->end, ==, at + size);
        g_assert_cmpuint(scrollback->end - scrollback->start, ==, MIN(at + size, SCROLLBACK_MAX));
        assert_holds(scrollback, all, scrollback->start);
    }
}

TEST(only_the_modes_that_were_forgotten_are_noted)
{
    g_autofree Scrollback *scrollback = g_new0(Scrollback, 1);
    g_autofree char *filler = g_strnfill(SCROLLBACK_MAX - strlen("\033[?2004h"), '.');
    scrollback_add(scrollback, "\033[?1049h\033[?2004h", strlen("\033[?1049h\033[?2004h"));
    scrollback_add(scrollback, filler, strlen(filler));
    g_autoptr(GString) modes = g_string_new(NULL);
    screen_append_entry(&scrollback->screen, modes);
    g_assert_cmpstr(modes->str, ==, "\033[?1049h\033[H\033[2J");
}
