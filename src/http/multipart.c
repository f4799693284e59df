#include "http/multipart.h"

#include <string.h>

#define BOUNDARY_MAX 70
#define DISPOSITION "\r\ncontent-disposition:"

typedef enum { IN_PREAMBLE, IN_HEAD, IN_CONTENT, IN_EPILOGUE } Stage;

struct Multipart {
    const PartReader *reader;
    void *data;
    char *delimiter; /* With the line end before it. */
    GString *held;
    Stage stage;
};

/* Leaves `*at` after it. Browsers write three characters with a percent sign, and other clients two
 * with a backslash. */
static char *take_value(const char **at)
{
    const char *in = *at;
    if (*in != '"') {
        *at += strcspn(in, "; \t\r");
        return g_strndup(in, (size_t)(*at - in));
    }
    GString *value = g_string_new(NULL);
    for (in++; *in && *in != '"' && *in != '\r'; in++) {
        in += in[0] == '\\' && (in[1] == '\\' || in[1] == '"');
        g_string_append_c(value, *in);
    }
    *at = in + (*in == '"');
    g_string_replace(value, "%22", "\"", 0);
    g_string_replace(value, "%0D", "\r", 0);
    g_string_replace(value, "%0A", "\n", 0);
    return g_string_free(value, FALSE);
}

/* Of a header's value, which ends with its line. NULL if it has no such parameter. */
static char *parameter(const char *header, const char *wanted)
{
    for (const char *at = header; *(at += strcspn(at, ";\r")) == ';';) {
        const char *name = at + 1 + strspn(at + 1, " \t");
        size_t length = strcspn(name, "=;\r");
        at = name + length + (name[length] == '=');
        g_autofree char *value = take_value(&at);
        if (length == strlen(wanted) && !g_ascii_strncasecmp(name, wanted, length))
            return g_steal_pointer(&value);
    }
    return NULL;
}

Multipart *multipart_new(const char *content_type, const PartReader *reader, void *data,
                         GError **error)
{
    g_autofree char *boundary = parameter(content_type, "boundary");
    if (!boundary || !*boundary || strlen(boundary) > BOUNDARY_MAX) {
        fail(error, ERROR_INVALID, "the Content-Type needs a boundary of 1 to %d characters",
             BOUNDARY_MAX);
        return NULL;
    }
    Multipart *multipart = g_new(Multipart, 1);
    /* The first boundary need not follow a line. */
    *multipart = (Multipart){reader, data, g_strconcat("\r\n--", boundary, NULL),
                             g_string_new("\r\n"), IN_PREAMBLE};
    return multipart;
}

void multipart_free(Multipart *multipart)
{
    if (!multipart)
        return;
    g_free(multipart->delimiter);
    g_string_free(multipart->held, TRUE);
    g_free(multipart);
}

static bool begin_part(const Multipart *multipart, const char *text, size_t size, GError **error)
{
    g_autofree char *head = g_strndup(text, size);
    const char *line = strlen(head) == size ? strcasestr(head, DISPOSITION) : NULL;
    g_autofree char *name = line ? parameter(line + strlen(DISPOSITION), "name") : NULL;
    g_autofree char *filename = line ? parameter(line + strlen(DISPOSITION), "filename") : NULL;
    return name ? multipart->reader->begin(multipart->data, name, filename, error)
                : fail(error, ERROR_INVALID, "a part has no Content-Disposition with a name");
}

/* These two set `*used` to 0 if they need more. The head begins right after the boundary. */

static bool read_head(Multipart *multipart, const char *text, size_t size, size_t *used,
                      GError **error)
{
    const char *end = memmem(text, MIN(size, MULTIPART_HEAD_MAX), "\r\n\r\n", 4);
    if (size >= 2 && !memcmp(text, "--", 2)) {
        multipart->stage = IN_EPILOGUE;
        *used = size;
        return true;
    }
    *used = end ? (size_t)(end - text) + 4 : 0;
    if (!end)
        return size < MULTIPART_HEAD_MAX ||
               fail(error, ERROR_TOO_LARGE, "a part's head can have %zu bytes", MULTIPART_HEAD_MAX);
    multipart->stage = IN_CONTENT;
    return begin_part(multipart, text, *used, error);
}

static bool read_content(Multipart *multipart, const char *text, size_t size, size_t *used,
                         GError **error)
{
    size_t length = strlen(multipart->delimiter);
    const char *end = memmem(text, size, multipart->delimiter, length);
    size_t certain = end ? (size_t)(end - text) : size - MIN(size, length - 1);
    bool is_wanted = multipart->stage == IN_CONTENT;
    *used = certain + (end ? length : 0);
    if (end)
        multipart->stage = IN_HEAD;
    return !is_wanted ||
           ((!certain || multipart->reader->take(multipart->data, text, certain, error)) &&
            (!end || multipart->reader->end(multipart->data, error)));
}

bool multipart_feed(Multipart *multipart, const void *bytes, size_t size, GError **error)
{
    if (multipart->stage == IN_EPILOGUE)
        return true;
    GString *held = g_string_append_len(multipart->held, bytes, (gssize)size);
    size_t at = 0;
    for (size_t used = 1; used && at < held->len; at += used)
        if (!(multipart->stage == IN_HEAD ? read_head : read_content)(multipart, held->str + at,
                                                                      held->len - at, &used, error))
            return false;
    g_string_erase(held, 0, (gssize)at);
    return true;
}

bool multipart_finish(const Multipart *multipart, GError **error)
{
    return multipart->stage == IN_EPILOGUE ||
           fail(error, ERROR_INVALID, "the body ends before its last boundary");
}
