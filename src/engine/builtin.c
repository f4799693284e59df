#include "engine/builtin.h"

json_t *builtin_work(Work *work)
{
    return NULL;
}
