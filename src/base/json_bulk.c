#include "base/json_bulk.h"

bool json_is_bulky(const void *text, size_t size, size_t values_max)
{
    const char *bytes = text;
    size_t values = 0;
    bool is_quoted = false;
    for (size_t i = 0; size > values_max && i < size && values <= values_max; i++) {
        if (bytes[i] == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            i += bytes[i] == '\\';
        else
            values += bytes[i] == ',' || bytes[i] == '[' || bytes[i] == '{';
    }
    return values > values_max;
}
