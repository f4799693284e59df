#include "api/params.h"

#include "base/string_sets.h"
#include "policy/model_keys.h"

static const struct {
    const char *words, *schema;
} types[] = {
    [PARAM_TEXT] = {"a string", "{\"type\": \"string\"}"},
    [PARAM_BYTES] = {"a string", "{\"type\": \"string\"}"},
    [PARAM_BYTES_LIST] =
        {"a list of strings that is not empty",
         "{\"type\": \"array\", \"items\": {\"type\": \"string\"}, \"minItems\": 1}"},
    [PARAM_FLAG] = {"true or false", "{\"type\": \"boolean\"}"},
    [PARAM_COUNT] = {"a whole number, 0 or more", "{\"type\": \"integer\", \"minimum\": 0}"},
    [PARAM_SECONDS] = {"a number of seconds, more than 0 and at most a billion",
                       "{\"type\": \"number\", \"exclusiveMinimum\": 0, \"maximum\": 1000000000}"},
    [PARAM_NUMBER] = {"a number", "{\"type\": \"number\"}"},
    [PARAM_OBJECT] = {"an object", "{\"type\": \"object\"}"},
    [PARAM_LIST] = {"a list", "{\"type\": \"array\", \"items\": {}}"},
};

const Param *params_find(const GPtrArray *params, const char *name)
{
    for (guint i = 0; params && i < params->len; i++)
        if (g_str_equal(((const Param *)params->pdata[i])->name, name))
            return params->pdata[i];
    return NULL;
}

static bool has_type(const json_t *value, ParamType type)
{
    g_autofree char *bytes = type == PARAM_BYTES ? json_to_bytes(value) : NULL;
    g_auto(GStrv) list = type == PARAM_BYTES_LIST ? json_to_bytes_list(value) : NULL;
    switch (type) {
    case PARAM_TEXT:
        return json_is_string(value);
    case PARAM_BYTES:
        return bytes != NULL;
    case PARAM_BYTES_LIST:
        return list && *list;
    case PARAM_FLAG:
        return json_is_boolean(value);
    case PARAM_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0;
    case PARAM_NUMBER:
        return json_is_number(value);
    case PARAM_OBJECT:
        return json_is_object(value);
    case PARAM_LIST:
        return json_is_array(value);
    case PARAM_SECONDS:
        return json_number_value(value) > 0 && json_number_value(value) <= SECONDS_MAX;
    }
    return false;
}

static bool check_named(const Param *param, const char *name, const json_t *value, GError **error)
{
    if (!value || json_is_null(value))
        return !param->is_required || fail(error, ERROR_INVALID, "\"%s\" is missing", name);
    if (!has_type(value, param->type))
        return fail(error, ERROR_INVALID, "\"%s\" must be %s", name, types[param->type].words);
    g_autoptr(json_t) unknown = param->fields ? json_copy((json_t *)value) : NULL;
    for (const Param *field = param->fields; field && field->name; field++) {
        g_autofree char *whole = g_strconcat(name, ".", field->name, NULL);
        json_object_del(unknown, field->name);
        if (!check_named(field, whole, json_object_get(value, field->name), error))
            return false;
    }
    return !json_object_size(unknown) ||
           fail(error, ERROR_INVALID, "\"%s.%s\" is no known field", name,
                json_object_iter_key(json_object_iter(unknown)));
}

bool param_check(const Param *param, const json_t *value, GError **error)
{
    return check_named(param, param->name, value, error);
}

static bool is_short(const json_t *value)
{
    json_t *held = (json_t *)value;
    bool fits = json_string_length(value) <= TEXT_MAX;
    for (size_t i = 0; fits && i < json_array_size(value); i++)
        fits = is_short(json_array_get(value, i));
    for (void *each = json_object_iter(held); fits && each;
         each = json_object_iter_next(held, each))
        fits = is_short(json_object_iter_value(each));
    return fits;
}

bool param_check_length(const Param *param, const json_t *value, GError **error)
{
    return param->is_long || is_short(value) ||
           fail(error, ERROR_INVALID, "\"%s\" can have no string of more than %zu KiB", param->name,
                TEXT_MAX >> 10);
}

json_t *param_from_text(ParamType type, const char *text)
{
    if (type == PARAM_BYTES_LIST)
        return json_pack("[o]", json_bytes(text));
    /* A bare name, as in ?force, is a yes. */
    if (type == PARAM_FLAG && g_strv_contains(STRV("", "0", "1"), text))
        return json_boolean(*text != '0');
    json_t *value =
        type == PARAM_TEXT || type == PARAM_BYTES ? NULL : json_loads(text, JSON_DECODE_ANY, NULL);
    return value ? value : json_bytes(text);
}

json_t *param_schema(const Param *param)
{
    json_t *schema = json_loads(types[param->type].schema, 0, NULL);
    if (param->is_operators || param->is_ignored)
        json_object_set_new(
            schema, "description",
            json_string(param->is_ignored ? "It has no effect." : "For the operator only."));
    if (param->fields)
        json_object_update_new(schema, json_pack("{s{} s[]}", "properties", "required"));
    for (const Param *field = param->fields; field && field->name; field++) {
        json_object_set_new(json_object_get(schema, "properties"), field->name,
                            param_schema(field));
        if (field->is_required)
            json_array_append_new(json_object_get(schema, "required"), json_string(field->name));
    }
    return schema;
}

json_t *param_from_variables(json_t *variables, const char *field, GError **error)
{
    g_autoptr(json_t) list = json_array();
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        if (!*name || strchr(name, '=') || !json_is_string(value)) {
            fail(error, ERROR_INVALID, "\"%s\" must give each name a string", field);
            return NULL;
        }
        if (!variable_is_model_key(name))
            json_array_append_new(list, json_sprintf("%s=%s", name, json_string_value(value)));
    }
    return g_steal_pointer(&list);
}
