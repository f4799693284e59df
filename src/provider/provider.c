#include "provider/provider.h"

#include "provider/native/native.h"
#include "provider/remote/remote.h"

#define IMAGE_IN(section) .image_setting = offsetof(Settings, remote.section.image)

static const Provider *const providers[] = {
    &native_provider,
    &(Provider){REMOTE_PROVIDER("docker", docker_driver), IMAGE_IN(docker),
                .is_on_this_machine = true},
    &(Provider){REMOTE_PROVIDER("kubernetes", kubernetes_driver), IMAGE_IN(kubernetes)},
    &(Provider){REMOTE_PROVIDER("e2b", e2b_driver), IMAGE_IN(e2b)},
    &(Provider){REMOTE_PROVIDER("daytona", daytona_driver), IMAGE_IN(daytona)},
    &(Provider){REMOTE_PROVIDER("ec2", ec2_driver), IMAGE_IN(ec2)},
    &(Provider){REMOTE_PROVIDER("ssh", ssh_driver), .takes_argument = true},
    &(Provider){REMOTE_PROVIDER("exec", exec_driver), IMAGE_IN(exec), .takes_argument = true},
};

const char *provider_argument(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon[1] ? colon + 1 : NULL;
}

const Provider *provider_find(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    g_autofree char *kind = g_strndup(name, strcspn(name, ":"));
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++) {
        if (g_str_equal(providers[i]->name, providers[i]->takes_argument ? kind : name))
            return providers[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", providers[i]->name);
    }
    fail(error, ERROR_INVALID, "there is no provider called \"%s\". Choose from: %s", name,
         known->str);
    return NULL;
}

bool provider_is_remote(const char *name)
{
    return !g_str_equal(name, native_provider.name);
}

const char *provider_usual_image(const Provider *provider, const Settings *settings)
{
    return provider->image_setting ? G_STRUCT_MEMBER(char *, settings, provider->image_setting)
                                   : NULL;
}

Enforcement provider_enforcement(const Provider *provider)
{
    return provider->driver ? provider->driver->enforcement : provider->enforcement();
}

const Provider *provider_at(size_t index)
{
    return index < G_N_ELEMENTS(providers) ? providers[index] : NULL;
}

void providers_prepare(void)
{
    native_provider.prepare();
}

void progress_tell(const Progress *progress, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (progress && progress->tell)
        progress->tell(progress->data, text);
}
