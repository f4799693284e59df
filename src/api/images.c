#include "engine/images.h"
#include "api/handlers.h"
#include "engine/image_build.h"

json_t *handle_image_list(const Call *call, GError **error)
{
    return images_list(call->engine, call->caller, error);
}

json_t *handle_image_import(const Call *call, GError **error)
{
    return image_import(call->engine, call->caller, json_get_string(call->params, "name"), error);
}

json_t *handle_image_build(const Call *call, GError **error)
{
    g_auto(GStrv) setup = call_bytes_list(call, "setup");
    const char *name = json_get_string(call->params, "name");
    ImageRequest request = {name ? name : STANDARD_IMAGE, json_get_string(call->params, "from"),
                            (const char *const *)setup, call->params};
    if (name || !request.base)
        return image_build(call->engine, call->caller, &request, error);
    fail(error, ERROR_INVALID, "with --from, the new image needs a name");
    return NULL;
}

json_t *handle_image_remove(const Call *call, GError **error)
{
    const char *name = json_get_string(call->params, "name");
    return image_remove(call->engine, call->caller, name, error) ? json_pack("{ss}", "name", name)
                                                                 : NULL;
}
