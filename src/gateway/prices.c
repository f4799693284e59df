#include "gateway/prices.h"

#include <fnmatch.h>
#include <string.h>

/* In millionths of a dollar. No real call comes near the first, and sums of it cannot overflow. */
#define COST_MOST 1e11
#define SEARCH_COST 10000

extern const char data_prices[];

typedef struct {
    char *pattern;
    Price price;
} Row;

static Price read_columns(char **columns)
{
    Price price = {.is_listed = true};
    double *fields[] = {&price.input,      &price.output,     &price.cache_read, &price.cache_write,
                        &price.long_above, &price.long_input, &price.long_output};
    guint count = g_strv_length(columns);
    for (guint i = 0; i < MIN(count, G_N_ELEMENTS(fields)); i++)
        *fields[i] = g_ascii_strtod(columns[i], NULL);
    price.cache_read = count > 2 ? price.cache_read : price.input;
    price.cache_write = count > 3 ? price.cache_write : price.input;
    return price;
}

/* Read once, since every call waits for its price. The last fits any model. */
static const Row *listed_rows(void)
{
    static Row *rows;
    if (g_once_init_enter(&rows)) {
        g_auto(GStrv) lines = g_strsplit(data_prices, "\n", -1);
        Row *read = g_new0(Row, g_strv_length(lines)), *row = read;
        for (char **line = lines; *line; line++) {
            g_auto(GStrv) columns = settings_list(**line == '#' ? NULL : *line);
            if (!*columns)
                continue;
            *row = (Row){g_strdup(*columns), read_columns(columns + 1)};
            row->price.is_guess = strchr(*columns, '*') != NULL;
            row->price.is_listed = !g_str_equal(*columns, "*");
            row++;
        }
        g_once_init_leave(&rows, read);
    }
    return rows;
}

/* Without what a router might add, as in anthropic/claude-sonnet-4-5-20250929. */
static char *plain_name(const char *model)
{
    static const char *const dates[] = {"-20[0-9][0-9][0-9][0-9][0-9][0-9]",
                                        "-20[0-9][0-9]-[0-9][0-9]-[0-9][0-9]"};
    char *plain = g_strdup(strrchr(model, '/') ? strrchr(model, '/') + 1 : model);
    /* Only near the end, since each match measures all that is left. */
    size_t length = strlen(plain);
    for (char *dash = plain + length - MIN(length, strlen("-2025-09-29"));
         (dash = strchr(dash, '-')); dash++)
        if (fnmatch(dates[0], dash, 0) == 0 || fnmatch(dates[1], dash, 0) == 0) {
            *dash = '\0';
            break;
        }
    return plain;
}

static bool fits(const char *pattern, const char *model, const char *plain)
{
    return fnmatch(pattern, model, 0) == 0 || fnmatch(pattern, plain, 0) == 0;
}

Price price_of(const json_t *own, const char *model)
{
    g_autofree char *plain = plain_name(model);
    const char *pattern;
    const json_t *price;
    json_object_foreach ((json_t *)own, pattern, price) {
        if (fits(pattern, model, plain)) {
            g_auto(GStrv) columns = settings_list(json_string_value(price));
            return read_columns(columns);
        }
    }
    const Row *row = listed_rows();
    while (row[1].pattern && fnmatch(row->pattern, plain, 0) != 0)
        row++;
    return row->price;
}

gint64 price_cost(const Price *price, const Tokens *tokens)
{
    double input = (double)tokens->input * price->input +
                   (double)tokens->cache_read * price->cache_read +
                   (double)tokens->cache_write * price->cache_write;
    double output = (double)tokens->output * price->output;
    bool is_long = price->long_above > 0 && (double)tokens_in(tokens) > price->long_above;
    double cost =
        is_long ? input * price->long_input + output * price->long_output : input + output;
    return (gint64)(0.5 + MIN(cost, COST_MOST));
}

void prices_apply(const json_t *own, const char *model, Usage *usage)
{
    Price price = price_of(own, model);
    usage->cost = price_cost(&price, &usage->tokens) + usage->searches * SEARCH_COST;
    usage->is_estimate |= price.is_guess;
}

bool model_is_named(const char *chosen, const char *model)
{
    if (!chosen || !*model || !g_str_has_suffix(chosen, model))
        return false;
    size_t before = strlen(chosen) - strlen(model);
    return !before || chosen[before - 1] == '/';
}

static bool is_in_list(const char *list, const char *model, const char *plain)
{
    g_auto(GStrv) patterns = settings_list(list);
    for (char **pattern = patterns; *pattern; pattern++)
        if (g_str_equal(*pattern, "listed") ? price_of(NULL, model).is_listed
                                            : fits(*pattern, model, plain))
            return true;
    return false;
}

bool model_is_offered(const Settings *settings, const char *model)
{
    g_autofree char *plain = plain_name(model);
    const char *named[] = {settings->model, settings->repair_model,
                           settings->vendors[VENDOR_ANTHROPIC].model,
                           settings->vendors[VENDOR_OPENAI].model};
    const char *pattern;
    const json_t *price;
    json_object_foreach (settings->prices, pattern, price) {
        if (fits(pattern, model, plain))
            return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
        if (model_is_named(named[i], model))
            return true;
    return is_in_list(settings->allowance.models, model, plain);
}

bool model_is_openais(const char *model)
{
    return fnmatch("gpt-[0-9]*", model, 0) == 0 || fnmatch("o[0-9]*", model, 0) == 0;
}

gint64 model_output_most(const char *model)
{
    static const struct {
        const char *pattern;
        gint64 tokens;
    } limits[] = {
        {"gpt-4.1*", 32768}, {"gpt-4o*", 16384},     {"gpt-[34]*", 4096}, {"gpt-*-chat*", 16384},
        {"o[0-9]*", 100000}, {"gpt-5-pro*", 272000}, {"*", 128000},
    };
    g_autofree char *plain = plain_name(model);
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(limits) && fnmatch(limits[i].pattern, plain, 0) != 0)
        i++;
    return limits[i].tokens;
}
