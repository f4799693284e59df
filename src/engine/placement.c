#include "engine/placement.h"

#include "engine/reserved.h"

#define EXEC "exec:"

char *placement_name(const Caller *caller, const char *given)
{
    const char *name = given ? given : caller->settings->provider;
    if (!given || !caller->folder || !g_str_has_prefix(name, EXEC) || !strchr(name, '/'))
        return g_strdup(name);
    g_autofree char *program = g_canonicalize_filename(name + strlen(EXEC), caller->folder);
    return g_strconcat(EXEC, program, NULL);
}

bool placement_is_offered(const Caller *caller, const char *name)
{
    g_auto(GStrv) offered = settings_list(caller->settings->remote.offered);
    return caller->role == ROLE_OPERATOR || g_str_equal(name, caller->settings->provider) ||
           g_strv_contains((const char *const *)offered, name);
}

bool placement_check(const Caller *caller, const char *name, GError **error)
{
    return provider_find(name, error) &&
           (placement_is_offered(caller, name) ||
            fail(error, ERROR_FORBIDDEN,
                 "only the server's operator can use the provider %s. They can offer it with "
                 "`team_providers` under [sandbox]",
                 name));
}

bool placement_settle(const Caller *caller, const char *name, const char *image, json_t *choices,
                      GError **error)
{
    const Provider *provider = provider_find(name, NULL);
    const char *usual = provider_usual_image(provider, caller->settings);
    if (json_array_size(json_object_get(choices, "mount")))
        return fail(error, ERROR_INVALID,
                    "--mount needs the native provider, and this sandbox would be on %s. Copy the "
                    "files in, with --include or `paddock cp`",
                    name);
    if (json_get_string(choices, "own_login"))
        return fail(error, ERROR_INVALID,
                    "--own-login needs the native provider: your login stays on this machine");
    bool is_other = image && !g_str_equal(image, HOST_IMAGE) && g_strcmp0(image, usual) != 0;
    if (is_other && !provider->image_setting)
        return fail(error, ERROR_INVALID,
                    "the provider %s has no images: a sandbox has its machine's tools. Leave out "
                    "--image",
                    provider->name);
    if (is_other && !reserved_check(caller, "choose another image of a provider's", error))
        return false;
    if (is_other || usual)
        json_object_set_new(choices, "image", json_text(is_other ? image : usual));
    return true;
}

ProviderAccess placement_access(const Engine *engine, const Caller *caller)
{
    char **variables = caller->operators ? caller->operators : caller->variables;
    return (ProviderAccess){(const char *const *)variables, caller->settings,
                            .state = engine->state};
}
