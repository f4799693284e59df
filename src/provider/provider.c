#include "provider/provider.h"

#include "provider/native/native.h"

static const Provider *const providers[] = {&native_provider};

const Provider *provider_find(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++) {
        if (g_str_equal(providers[i]->name, name))
            return providers[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", providers[i]->name);
    }
    fail(error, ERROR_INVALID, "there is no provider called \"%s\". Choose from: %s", name,
         known->str);
    return NULL;
}

const Provider *provider_at(size_t index)
{
    return index < G_N_ELEMENTS(providers) ? providers[index] : NULL;
}

void providers_prepare(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        providers[i]->prepare();
}
