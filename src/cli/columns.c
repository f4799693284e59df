#include "cli/columns.h"

#include <string.h>

#include "cli/terminal.h"

#define TO_THE_MINUTE strlen("2000-01-01T00:00")

static char *cell_of(const json_t *row, const Column *column)
{
    const json_t *value = json_object_get(row, column->key);
    if (!row)
        return g_strdup(column->heading);
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    if (!json_is_string(value))
        return !value || json_is_null(value) ? g_strdup("-") : json_to_line(value);
    if (g_str_has_suffix(column->key, "_at"))
        return g_strdelimit(g_strndup(json_string_value(value), TO_THE_MINUTE), "T", ' ');
    return g_strdup(json_string_value(value));
}

/* With no row, the headings. */
static void print_row(const json_t *row, const Column *columns, const glong *widths)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; columns[i].heading; i++) {
        g_autofree char *cell = cell_of(row, &columns[i]);
        glong padding = columns[i + 1].heading ? widths[i] - g_utf8_strlen(cell, -1) + 2 : 0;
        g_string_append_printf(line, "%s%*s", cell, (int)padding, "");
    }
    print_line(stdout, row ? PLAIN : BOLD, "%s", line->str);
}

void print_table(const json_t *rows, const Column *columns)
{
    g_autoptr(GArray) widths = g_array_new(FALSE, FALSE, sizeof(glong));
    for (const Column *column = columns; column->heading; column++) {
        glong width = 0;
        for (size_t i = 0; i <= json_array_size(rows); i++) {
            g_autofree char *cell = cell_of(json_array_get(rows, i), column);
            width = MAX(width, g_utf8_strlen(cell, -1));
        }
        g_array_append_val(widths, width);
    }
    print_row(NULL, columns, (const void *)widths->data);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), columns, (const void *)widths->data);
}
