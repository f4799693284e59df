/* The user's config.ini. docs/settings.md describes each field. */
#pragma once

#include "base/error.h"

#define SETTINGS_FILE "config.ini"

typedef struct {
    char *harness, *model;
    guint silence_seconds;
    char *anthropic_base_url, *anthropic_api_key;
    guint first_answer_seconds;
    char *provider, *files, *streams;
    guint release_seconds, uid_for_root;
    guint linger_seconds;
} Settings;

/* A missing file gives the defaults. A mistake names its line. */
Settings *settings_load(const char *path, GError **error);
Settings *settings_parse(const char *text, size_t size, GError **error);

void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)
