#include "gateway/prices.h"

#include <fnmatch.h>
#include <string.h>

#include "base/settings.h"

extern const char data_prices[];

enum { INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, LONG_ABOVE, LONG_INPUT, LONG_OUTPUT, COLUMNS };

/* Dollars for a million tokens are millionths of a dollar for one. */
static gint64 cost_at(char **columns, const Tokens *tokens)
{
    double price[COLUMNS] = {0};
    guint count = g_strv_length(columns);
    for (guint i = 0; i < COLUMNS; i++)
        price[i] = i < count ? g_ascii_strtod(columns[i], NULL) : price[INPUT];
    double input = (double)tokens->input * price[INPUT] +
                   (double)tokens->cache_read * price[CACHE_READ] +
                   (double)tokens->cache_write * price[CACHE_WRITE];
    double output = (double)tokens->output * price[OUTPUT];
    bool is_long = count == COLUMNS && (double)(tokens->input + tokens->cache_read +
                                                tokens->cache_write) > price[LONG_ABOVE];
    return (gint64)(0.5 + (is_long ? input * price[LONG_INPUT] + output * price[LONG_OUTPUT]
                                   : input + output));
}

void prices_apply(const json_t *own, const char *model, Usage *usage)
{
    /* As in anthropic/claude-sonnet-4-5-20250929, which a router might say. */
    g_autoptr(GRegex) trimmings =
        g_regex_new("^.*/|-\\d{4}-?\\d\\d-?\\d\\d$", G_REGEX_RAW, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(trimmings, model, -1, 0, "", 0, NULL);
    const char *pattern;
    const json_t *price;
    json_object_foreach((json_t *)own, pattern, price)
    {
        if (fnmatch(pattern, model, 0) == 0 || fnmatch(pattern, plain, 0) == 0) {
            g_auto(GStrv) columns = settings_list(json_string_value(price));
            usage->cost = cost_at(columns, &usage->tokens);
            return;
        }
    }
    g_auto(GStrv) rows = g_strsplit(data_prices, "\n", -1);
    for (char **row = rows; *row; row++) {
        g_auto(GStrv) columns = settings_list(**row == '#' ? NULL : *row);
        if (*columns && fnmatch(*columns, plain, 0) == 0) {
            usage->cost = cost_at(columns + 1, &usage->tokens);
            usage->is_estimate |= strchr(*columns, '*') != NULL;
            return;
        }
    }
}
