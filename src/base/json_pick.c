#include "base/json_pick.h"

json_t *json_pick(const json_t *source, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++)
        json_object_set(picked, *keys, json_object_get(source, *keys));
    return picked;
}
