#include "client/library/result.h"

void result_complete(paddock_result *result, json_t *value)
{
    json_t *inner = json_object_get(value, "workspace");
    if (!result->status)
        result->status = json_incref(json_is_object(inner) ? inner : value);
    result->value = value;
    result->json = json_to_line(value);
}

void paddock_result_free(paddock_result *result)
{
    if (!result)
        return;
    if (result->text)
        g_string_free(result->text, TRUE);
    if (result->errors)
        g_string_free(result->errors, TRUE);
    json_decref(result->value);
    json_decref(result->status);
    g_free(result->json);
    g_free(result);
}

const char *paddock_result_text(const paddock_result *result)
{
    return result->text ? result->text->str : NULL;
}

size_t paddock_result_size(const paddock_result *result)
{
    return result->text ? result->text->len : 0;
}

const char *paddock_result_stderr(const paddock_result *result)
{
    return result->errors ? result->errors->str : NULL;
}

size_t paddock_result_stderr_size(const paddock_result *result)
{
    return result->errors ? result->errors->len : 0;
}

int paddock_result_exit_code(const paddock_result *result)
{
    return (int)json_get_integer(result->value, "exit_status");
}

static const json_t *draft_of(const paddock_result *result)
{
    return json_object_get(result->status, "draft");
}

const char *paddock_result_draft(const paddock_result *result)
{
    return json_get_string(draft_of(result), "tree");
}

static const json_t *files_of(const paddock_result *result)
{
    return json_object_get(draft_of(result), "files");
}

size_t paddock_result_file_count(const paddock_result *result)
{
    return json_array_size(files_of(result));
}

const char *paddock_result_file_path(const paddock_result *result, size_t index)
{
    return json_get_string(json_array_get(files_of(result), index), "path");
}

const char *paddock_result_file_status(const paddock_result *result, size_t index)
{
    return json_get_string(json_array_get(files_of(result), index), "status");
}

const char *paddock_result_check(const paddock_result *result)
{
    return json_get_string(json_object_get(result->status, "check"), "result");
}

double paddock_result_cost(const paddock_result *result)
{
    return json_number_value(json_object_get(result->value, "cost_usd"));
}

const char *paddock_result_json(const paddock_result *result)
{
    return result->json;
}
