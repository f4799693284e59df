#include "provider/kubernetes/yaml_json.h"

#include <yaml.h>

#include "base/string_sets.h"

/* An alias can hold itself, or double the size of a document with each line. */
#define DEPTH_MAX 64
#define EXPANDED_MAX ((size_t)64 << 20)
#define NODE_COST 256

typedef struct {
    yaml_document_t document;
    size_t expanded;
} Reading;

static json_t *convert(Reading *reading, int index, int depth, GError **error);

static json_t *convert_scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    gint64 number;
    if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return json_text_sized(text, node->data.scalar.length);
    if (g_strv_contains(STRV("", "~", "null", "Null", "NULL"), text))
        return json_null();
    if (g_strv_contains(STRV("true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"), text))
        return json_true();
    if (g_strv_contains(STRV("false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"),
                        text))
        return json_false();
    if (g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL))
        return json_integer(number);
    return json_text(text);
}

static json_t *convert_sequence(Reading *reading, const yaml_node_t *node, int depth,
                                GError **error)
{
    g_autoptr(json_t) list = json_array();
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++)
        if (json_array_append_new(list, convert(reading, *item, depth + 1, error)))
            return NULL;
    return g_steal_pointer(&list);
}

/* The key `<<` brings in the members of one mapping, or of several. */
static void merge(json_t *object, json_t *others)
{
    json_object_update_missing(object, others);
    for (size_t i = 0; i < json_array_size(others); i++)
        json_object_update_missing(object, json_array_get(others, i));
}

static json_t *convert_mapping(Reading *reading, const yaml_node_t *node, int depth, GError **error)
{
    g_autoptr(json_t) object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reading->document, pair->key);
        if (key->type != YAML_SCALAR_NODE) {
            fail(error, ERROR_FAILED, "line %zu: a key must be text", key->start_mark.line + 1);
            return NULL;
        }
        reading->expanded += key->data.scalar.length;
        const char *name = (const char *)key->data.scalar.value;
        g_autoptr(json_t) value = convert(reading, pair->value, depth + 1, error);
        if (!value)
            return NULL;
        if (key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && g_str_equal(name, "<<"))
            merge(object, value);
        else
            json_object_set(object, name, value);
    }
    return g_steal_pointer(&object);
}

static json_t *convert(Reading *reading, int index, int depth, GError **error)
{
    const yaml_node_t *node = yaml_document_get_node(&reading->document, index);
    if (!node)
        return json_null();
    bool is_scalar = node->type == YAML_SCALAR_NODE;
    reading->expanded += NODE_COST + (is_scalar ? node->data.scalar.length : 0);
    if (depth > DEPTH_MAX || reading->expanded > EXPANDED_MAX) {
        fail(error, ERROR_FAILED, "line %zu: it is nested too deeply, or repeats too much",
             node->start_mark.line + 1);
        return NULL;
    }
    if (is_scalar)
        return convert_scalar(node);
    return node->type == YAML_SEQUENCE_NODE ? convert_sequence(reading, node, depth, error)
                                            : convert_mapping(reading, node, depth, error);
}

json_t *yaml_to_json(const char *text, size_t size, GError **error)
{
    Reading reading = {0};
    json_t *value = NULL;
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    if (yaml_parser_load(&parser, &reading.document)) {
        value = convert(&reading, 1, 0, error);
        yaml_document_delete(&reading.document);
    } else if (parser.error == YAML_READER_ERROR) {
        fail(error, ERROR_FAILED, "byte %zu: %s. Save it as UTF-8", parser.problem_offset + 1,
             parser.problem);
    } else {
        fail(error, ERROR_FAILED, "line %zu: %s", parser.problem_mark.line + 1, parser.problem);
    }
    yaml_parser_delete(&parser);
    return value;
}
