#include "gateway/figures.h"

#include <string.h>

#include "gateway/prices.h"
#include "gateway/splice.h"

#define DATA "data:"
/* A longer line is not that chunk, and passes as it comes. */
#define LINE_MAX_BYTES ((size_t)16 << 10)

bool figures_are_lacking(const json_t *call)
{
    return json_get_flag(call, "stream") && model_is_openais(json_get_string(call, "model")) &&
           !json_get_flag(json_object_get(call, "stream_options"), "include_usage");
}

void figures_request(Figures *figures, GByteArray *body)
{
    splice_member(body, "stream_options", "include_usage", "true");
    figures->unsent = g_string_new(NULL);
}

static bool has_only_figures(const char *line, size_t size)
{
    if (!g_str_has_prefix(line, DATA) || memmem(line, size, "\"delta\"", strlen("\"delta\"")))
        return false;
    g_autoptr(json_t) chunk = json_loadb(line + strlen(DATA), size - strlen(DATA), 0, NULL);
    return json_is_object(json_object_get(chunk, "usage")) &&
           !json_array_size(json_object_get(chunk, "choices"));
}

static void sift(Figures *figures)
{
    GString *unsent = figures->unsent;
    for (const char *end;
         (end = memchr(unsent->str + figures->ready, '\n', unsent->len - figures->ready));) {
        const char *line = unsent->str + figures->ready;
        size_t size = (size_t)(end - line) + 1;
        if (has_only_figures(line, size))
            g_string_erase(unsent, (gssize)figures->ready, (gssize)size);
        else
            figures->ready += size;
    }
    if (unsent->len - figures->ready > LINE_MAX_BYTES)
        figures->ready = unsent->len;
}

ssize_t figures_read(Figures *figures, HttpBodyReader *read, void *data, char *buffer, size_t size)
{
    GString *unsent = figures->unsent;
    while (!figures->ready) {
        ssize_t got = read(data, buffer, size);
        if (got < 0 || (!got && !unsent->len))
            return got;
        g_string_append_len(unsent, buffer, got);
        if (got)
            sift(figures);
        else
            figures->ready = unsent->len;
    }
    size_t count = MIN(size, figures->ready);
    memcpy(buffer, unsent->str, count);
    g_string_erase(unsent, 0, (gssize)count);
    figures->ready -= count;
    return (ssize_t)count;
}

void figures_clear(Figures *figures)
{
    if (figures->unsent)
        g_string_free(figures->unsent, TRUE);
    *figures = (Figures){0};
}
