#include "base/csv.h"

#include <string.h>

static void append_text(GString *out, const char *text)
{
    g_autoptr(GString) cell = g_string_new(text);
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@\t\r\n", first))
        g_string_prepend_c(cell, '\'');
    /* Where the decimal mark is a comma, a spreadsheet divides at semicolons. */
    bool is_quoted = strpbrk(cell->str, "\",;\t\r\n") != NULL;
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(out, is_quoted ? "\"%s\"" : "%s", cell->str);
}

static void append_cell(GString *out, const json_t *value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (json_is_string(value))
        append_text(out, json_string_value(value));
    else if (json_is_integer(value))
        g_string_append_printf(out, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        g_string_append(out,
                        g_ascii_formatd(number, sizeof number, "%.6f", json_real_value(value)));
}

/* With no row, the names. */
static void append_line(GString *out, const json_t *columns, const json_t *row)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *name = json_array_get(columns, i);
        g_string_append(out, i ? "," : "");
        append_cell(out, row ? json_object_get(row, json_string_value(name)) : name);
    }
    g_string_append(out, "\r\n");
}

char *csv_format(const json_t *columns, const json_t *rows)
{
    GString *out = g_string_new(NULL);
    append_line(out, columns, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        append_line(out, columns, json_array_get(rows, i));
    return g_string_free(out, FALSE);
}
