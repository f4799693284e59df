#include "cli/terminal.h"

#include <string.h>
#include <unistd.h>

static const char *const style_codes[] = {
    [BOLD] = "1", [DIM] = "2", [RED] = "31", [GREEN] = "32", [YELLOW] = "33", [CYAN] = "36",
};

static bool changes_direction(gunichar c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

void append_printable(GString *out, const char *text, size_t size, const char *keep)
{
    for (size_t at = 0; at < size;) {
        gunichar c = g_utf8_get_char_validated(text + at, (gssize)(size - at));
        bool is_valid = c <= 0x10ffff;
        size_t length = is_valid ? (size_t)g_unichar_to_utf8(c, NULL) : 1;
        if (is_valid && ((!g_unichar_iscntrl(c) && !changes_direction(c)) ||
                         (c && c < 0x80 && strchr(keep, (int)c))))
            g_string_append_len(out, text + at, (gssize)length);
        else if (length == 1)
            g_string_append_printf(out, "\\x%02x", (guchar)text[at]);
        else
            g_string_append_printf(out, "\\u%04x", c);
        at += length;
    }
}

void print_text(FILE *out, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    append_printable(safe, text, text ? strlen(text) : 0, "\n\t");
    fputs(safe->str, out);
}

static bool takes_colour(FILE *out)
{
    const char *refusal = g_getenv("NO_COLOR");
    return !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
           isatty(fileno(out));
}

G_GNUC_PRINTF(3, 0)
static void print_formatted(FILE *out, Style style, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autoptr(GString) safe = g_string_new(NULL);
    append_printable(safe, text, strlen(text), "\t");
    if (style != PLAIN && takes_colour(out))
        fprintf(out, "\033[%sm%s\033[0m", style_codes[style], safe->str);
    else
        fputs(safe->str, out);
}

void print_styled(FILE *out, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted(out, style, format, arguments);
    va_end(arguments);
}

void print_line(FILE *out, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted(out, style, format, arguments);
    va_end(arguments);
    fputc('\n', out);
}

void print_json(const json_t *value)
{
    /* JSON escapes only the first 32 control characters by itself. */
    json_dumpf(value, stdout,
               JSON_COMPACT | JSON_REAL_PRECISION(15) |
                   (isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0));
    putchar('\n');
    fflush(stdout);
}

const char *field(const json_t *object, const char *key)
{
    const char *text = json_get_string(object, key);
    return text ? text : "";
}

const char *time_of_day(const char *timestamp)
{
    const char *mark = strchr(timestamp, 'T');
    return mark ? mark + 1 : "";
}
