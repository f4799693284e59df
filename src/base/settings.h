/* The user's config.ini. docs/settings.md describes each field. */
#pragma once

#include "base/limits.h"

#define SETTINGS_FILE "config.ini"
/* In the place of an image's name. */
#define HOST_IMAGE "host"

typedef struct {
    char *harness, *model, *policy_file;
    guint silence_seconds;
    char *anthropic_base_url, *anthropic_api_key, *anthropic_tools;
    guint first_answer_seconds;
    char *provider, *image, *files, *streams, *nesting;
    guint release_seconds, uid_for_root;
    char *presets, *allowed_hosts, *internal_hosts, *divert;

    Limits limits;
    guint64 output_max;
    guint command_seconds;

    guint linger_seconds;
} Settings;

/* A missing file gives the defaults. A mistake names its line. */
Settings *settings_load(const char *path, GError **error);
Settings *settings_parse(const char *text, size_t size, GError **error);

void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

/* The items of a value that is a list, separated by commas or spaces. NULL has none. */
char **settings_list(const char *value);
