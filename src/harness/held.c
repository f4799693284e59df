#include "harness/held.h"

/* About what Jansson takes for a value and its place in another. */
#define VALUE_BYTES 128

static size_t weigh(const json_t *value)
{
    size_t weight = VALUE_BYTES + json_string_length(value);
    const char *key;
    const json_t *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        weight += weigh(json_array_get(value, i));
    json_object_foreach ((json_t *)value, key, member)
        weight += strlen(key) + weigh(member);
    return weight;
}

bool held_has_room(const json_t *held, size_t count_max, const char *key, const json_t *more)
{
    return json_object_size(held) + json_array_size(held) < count_max &&
           weigh(held) + (key ? strlen(key) : 0) + weigh(more) <= HELD_MAX;
}
