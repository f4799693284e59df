#include "server/front/openapi.h"

#include "api/operations.h"
#include "server/front/shapes.h"

static const struct {
    const char *content_type, *description, *shape;
} answers[] = {
    [ANSWER_JSON] = {"application/json", "The result."},
    [ANSWER_EVENTS] = {"text/event-stream", "Events.", "Event"},
    [ANSWER_LINES] = {"application/x-ndjson", "Events, one on each line.", "Event"},
    [ANSWER_TURN] = {"text/event-stream", "The turn's events, then [DONE].", "Event"},
    [ANSWER_OUTPUT] = {"application/json", "The result, with stdout and stderr. Or by WebSocket."},
    [ANSWER_CONTENT] = {NULL, "The content."},
    [ANSWER_SOCKET] = {NULL, "A WebSocket."},
};

static json_t *describe_responses(const Operation *operation)
{
    unsigned usual = operation->answer == ANSWER_SOCKET ? 101 : 200;
    g_autofree char *status = g_strdup_printf("%u", operation->status ? operation->status : usual);
    const char *type =
        operation->content_type ? operation->content_type : answers[operation->answer].content_type;
    const char *shape = operation->shape ? operation->shape : answers[operation->answer].shape;
    json_t *content =
        type && operation->status != 204
            ? json_pack("{s{so*}}", type, "schema", shape ? shape_schema(shape) : NULL)
            : NULL;
    return json_pack("{s{ss so*} s{ss}}", status, "description",
                     operation->status == 204 ? "Done." : answers[operation->answer].description,
                     "content", content, "default", "$ref", "#/components/responses/Error");
}

static json_t *describe_operation(const Operation *operation)
{
    bool has_body = !g_str_equal(operation->method, "GET") &&
                    !g_str_equal(operation->method, "DELETE") && operation->answer != ANSWER_SOCKET;
    json_t *parameters = json_array();
    g_autoptr(json_t) properties = json_object(), required = json_array();
    g_autoptr(GPtrArray) params = operation_http_params(operation);
    for (guint i = 0; i < params->len; i++) {
        const Param *param = params->pdata[i];
        g_autofree char *segment = g_strdup_printf("{%s}", param->name);
        bool is_in_path = strstr(operation->path, segment);
        json_t *schema = param_schema(param);
        if (is_in_path || !has_body) {
            json_array_append_new(parameters,
                                  json_pack("{ss ss sb so}", "name", param->name, "in",
                                            is_in_path ? "path" : "query", "required",
                                            is_in_path || param->is_required, "schema", schema));
            continue;
        }
        json_object_set_new(properties, param->name, schema);
        if (param->is_required)
            json_array_append_new(required, json_string(param->name));
    }
    if (operation_resumes(operation))
        json_array_append_new(parameters, json_pack("{ss ss sb so}", "name", "Last-Event-ID", "in",
                                                    "header", "required", false, "schema",
                                                    param_schema(&(Param){.type = PARAM_COUNT})));
    json_t *body =
        json_object_size(properties)
            ? json_pack("{sb s{s{s{ss sO sO}}}}", "required", json_array_size(required) > 0,
                        "content", "application/json", "schema", "type", "object", "properties",
                        properties, "required", required)
            : NULL;
    return json_pack("{ss ss ss so so* so}", "operationId", operation->name, "summary",
                     operation->summary, "x-least-role", role_name(operation->least_role),
                     "parameters", parameters, "requestBody", body, "responses",
                     describe_responses(operation));
}

static json_t *describe_components(void)
{
    json_t *error =
        json_pack("{ss s{s{s[sss]} so so} s[ss]}", "type", "object", "properties", "detail", "type",
                  "string", "array", "object", "code", shape_schema("string"), "field",
                  shape_schema("string?"), "required", "detail", "code");
    return json_pack("{so s{s{ss s{s{so}}}} s{s{ss ss} s{ss ss ss}}}", "schemas", shapes_describe(),
                     "responses", "Error", "description", "A refusal or a failure.", "content",
                     "application/json", "schema", error, "securitySchemes", "bearer", "type",
                     "http", "scheme", "bearer", "key", "type", "apiKey", "in", "header", "name",
                     "X-API-Key");
}

json_t *openapi_describe(const char *url)
{
    json_t *paths = json_object();
    for (const Operation *operation = operations; operation->name; operation++) {
        if (!operation->path)
            continue;
        g_autofree char *method = g_ascii_strdown(operation->method, -1);
        if (!json_object_get(paths, operation->path))
            json_object_set_new(paths, operation->path, json_object());
        json_object_set_new(json_object_get(paths, operation->path), method,
                            describe_operation(operation));
    }
    return json_pack("{ss s{ss ss} s[{ss}] s[{s[]} {s[]}] so so}", "openapi", "3.1.0", "info",
                     "title", "Paddock", "version", PADDOCK_VERSION, "servers", "url", url,
                     "security", "bearer", "key", "paths", paths, "components",
                     describe_components());
}
