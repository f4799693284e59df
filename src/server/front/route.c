#include "server/front/route.h"

#include "base/text.h"
#include "http/websocket.h"
#include "server/front/pages.h"

json_t *route_match(const char *pattern, const char *path)
{
    g_autoptr(json_t) named = json_object();
    while (*pattern == '/' && *path == '/') {
        size_t wanted = strcspn(++pattern, "/"), given = strcspn(++path, "/?");
        if (*pattern == '{' && given)
            json_object_setn_new(named, pattern + 1, wanted - 2, json_text_sized(path, given));
        else if (wanted != given || memcmp(pattern, path, given) != 0)
            return NULL;
        pattern += wanted;
        path += given;
    }
    path += *path == '/';
    return !*pattern && (!*path || *path == '?') ? g_steal_pointer(&named) : NULL;
}

static bool has_method(const HttpRequest *request, const char *method)
{
    return g_str_equal(request->method, method) ||
           (g_str_equal(request->method, "HEAD") && g_str_equal(method, "GET"));
}

/* A WebSocket begins with a GET, whatever its row's method. */
static bool is_for(const HttpRequest *request, const Operation *operation)
{
    return websocket_is_asked_for(request)
               ? operation->answer == ANSWER_OUTPUT || operation->answer == ANSWER_SOCKET
               : g_str_equal(request->method, operation->method);
}

static void add_method(GString *methods, const char *method, const char *pattern, const char *path)
{
    g_autoptr(json_t) named = pattern ? route_match(pattern, path) : NULL;
    if (named && !strstr(methods->str, method))
        g_string_append_printf(methods, "%s%s", methods->len ? ", " : "", method);
}

char *route_methods(const char *target)
{
    GString *methods = g_string_new(NULL);
    for (const Page *page = pages; page->path; page++)
        add_method(methods, page->method, page->path, target);
    for (const Operation *operation = operations; operation->name; operation++)
        add_method(methods, operation->method, operation->path, target);
    return g_string_free(methods, FALSE);
}

bool route_find(Visit *visit, GError **error)
{
    const HttpRequest *request = visit->request;
    for (const Page *page = pages; page->path && !visit->named; page++)
        if (has_method(request, page->method) &&
            (visit->named = route_match(page->path, request->target)))
            visit->page = page;
    for (const Operation *row = operations; row->name && !visit->named; row++)
        if (row->path && is_for(request, row) &&
            (visit->named = route_match(row->path, request->target)))
            visit->operation = row;
    if (visit->named)
        return true;
    g_autofree char *methods = route_methods(request->target);
    if (*methods && websocket_is_asked_for(request))
        return fail(error, ERROR_INVALID, "this route has no WebSocket");
    return *methods
               ? fail(error, ERROR_WRONG_METHOD, "this route takes %s", methods)
               : fail(error, ERROR_NOT_FOUND, "there is no such route. /openapi.json lists them");
}

/* A name that is repeated makes a list, if its parameter is one. */
static bool add_escaped(json_t *values, const GPtrArray *params, const char *name,
                        const char *escaped, GError **error)
{
    g_autofree char *text = g_uri_unescape_string(escaped, NULL);
    if (!text)
        return fail(error, ERROR_INVALID,
                    "\"%s\" has a %% that stands for no character, or for NUL", name);
    const Param *param = params_find(params, name);
    ParamType type = param ? param->type : PARAM_TEXT;
    g_autoptr(json_t) value = param_from_text(type, text);
    if (type != PARAM_BYTES_LIST || json_array_extend(json_object_get(values, name), value))
        json_object_set(values, name, value);
    return true;
}

json_t *route_query(const char *target, const GPtrArray *params, GError **error)
{
    g_autoptr(json_t) values = json_object();
    g_auto(GStrv) pairs = g_strsplit(strchr(target, '?') ? strchr(target, '?') + 1 : "", "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(g_strdelimit(*pair, "+", ' '), "=", 2);
        g_autofree char *name = parts[0] ? g_utf8_make_valid(parts[0], -1) : NULL;
        if (name && !add_escaped(values, params, name, parts[1] ? parts[1] : "", error))
            return NULL;
    }
    return g_steal_pointer(&values);
}

static bool is_shallow(json_t *value, int levels)
{
    if (!json_is_array(value) && !json_is_object(value))
        return true;
    bool fits = levels > 0;
    for (size_t i = 0; fits && i < json_array_size(value); i++)
        fits = is_shallow(json_array_get(value, i), levels - 1);
    for (void *each = json_object_iter(value); fits && each;
         each = json_object_iter_next(value, each))
        fits = is_shallow(json_object_iter_value(each), levels - 1);
    return fits;
}

bool route_add_body(json_t *values, const GByteArray *body, GError **error)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t skipped = body->len >= mark && !memcmp(body->data, BYTE_ORDER_MARK, mark) ? mark : 0;
    if (body->len == skipped)
        return true;
    json_error_t mistake;
    g_autoptr(json_t) parsed = json_loadb((const char *)body->data + skipped, body->len - skipped,
                                          JSON_DECODE_ANY, &mistake);
    if (json_error_code(&mistake) == json_error_null_character && !parsed)
        return fail(error, ERROR_INVALID, "the body has a \\u0000 at line %d, column %d",
                    mistake.line, mistake.column);
    if (!parsed)
        return fail(error, ERROR_INVALID, "the body is not JSON, at line %d, column %d: %s",
                    mistake.line, mistake.column, mistake.text);
    if (!is_shallow(parsed, NESTING_MAX))
        return fail(error, ERROR_INVALID, "the body is nested more than %d deep", NESTING_MAX);
    return json_is_null(parsed) || json_object_update(values, parsed) == 0 ||
           fail(error, ERROR_INVALID, "the body must be a JSON object");
}

/* A browser that connects again sends this with the address that it first had, so it prevails. */
static bool add_cursor(json_t *values, const Visit *visit, GError **error)
{
    const char *text = visit_header(visit, "last-event-id");
    guint64 cursor;
    if (!text || !*text || !operation_resumes(visit->operation))
        return true;
    if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, &cursor, NULL))
        return fail(error, ERROR_INVALID, "\"Last-Event-ID\" must be a whole number, 0 or more");
    return json_object_set_new(values, "after", json_integer((json_int_t)cursor)) == 0;
}

json_t *route_params(const Visit *visit, GError **error)
{
    g_autoptr(GPtrArray) params = operation_http_params(visit->operation);
    g_autoptr(json_t) values = route_query(visit->request->target, params, error);
    if (!values || !route_add_body(values, visit->request->body, error) ||
        !add_cursor(values, visit, error))
        return NULL;
    for (void *each = json_object_iter(visit->named); each;
         each = json_object_iter_next(visit->named, each))
        if (!add_escaped(values, params, json_object_iter_key(each),
                         json_string_value(json_object_iter_value(each)), error))
            return NULL;
    return g_steal_pointer(&values);
}
