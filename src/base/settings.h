/* The user's config.ini. docs/settings.md describes each field. */
#pragma once

#include "base/limits.h"

#define SETTINGS_FILE "config.ini"
/* The command line's remembered options. The second is followed by a space and a path. */
#define OPTIONS_SECTION "options"
#define PROJECT_SECTION "project"
/* In the place of an image's name. */
#define HOST_IMAGE "host"

#define ANTHROPIC_URL "https://api.anthropic.com"
#define OPENAI_URL "https://api.openai.com/v1"

/* Whose protocols and key a model is called with. */
typedef enum { VENDOR_ANTHROPIC, VENDOR_OPENAI, VENDORS } Vendor;

typedef struct {
    char *base_url, *api_key, *tools, *model;
    guint first_answer_seconds;
} VendorSettings;

typedef struct {
    char *host, *url, *certificate, *key, *behind_proxy, *preview_domain;
    guint port, connections, requests_each;
    guint64 upload_max;
} ServerSettings;

/* A limit of 0 is left to the preset, or to the machine. */
typedef struct {
    char *preset;
    guint person, team, workspaces, waiting, grace_seconds;
    guint sandboxes, builds, checks, previews;
} RoomSettings;

typedef struct {
    char *models;
    guint calls, tokens, preview_calls, preview_tokens, at_once, agent_at_once;
} AllowanceSettings;

/* In millionths of a credit, but for the last, which is in those of a dollar. */
typedef struct {
    gint64 per_dollar, sandbox_hour, build, hold_turn, hold_tokens;
    gint64 budget;
} CreditSettings;

typedef struct {
    char *offered, *egress;
    guint lease_seconds, longest_seconds, reconnect_seconds, start_seconds;
    struct {
        char *host, *image, *runtime;
    } docker;
    struct {
        char *context, *namespace, *image, *runtime_class, *pull_secret, *node_selector;
        guint reserve_percent;
    } kubernetes;
    struct {
        char *image;
    } e2b;
    struct {
        char *image, *target;
    } daytona;
    struct {
        char *image, *region, *type, *subnet, *ssh_from, *address;
    } ec2;
    struct {
        char *host, *folder, *config;
    } ssh;
    struct {
        char *image;
    } exec;
} RemoteSettings;

typedef struct {
    char *harness, *model, *policy_file;
    guint silence_seconds;
    guint builtin_steps, builtin_context, builtin_retries;
    VendorSettings vendors[VENDORS];
    json_t *harnesses; /* Each [harness NAME], as {NAME: {command, variables, conversation}}. */
    json_t *prices;    /* {MODEL: what follows it in a row of data/prices.txt} */
    AllowanceSettings allowance;
    CreditSettings credits;
    char *provider, *image, *files, *streams, *nesting;
    guint idle_seconds, release_seconds, uid_for_root;
    char *presets, *allowed_hosts, *internal_hosts, *divert;

    Limits limits;
    guint64 output_max;
    guint command_seconds, setup_seconds;

    guint service_seconds;
    guint preview_seconds, preview_start_seconds;
    guint64 check_output_max;

    RoomSettings room;
    RemoteSettings remote;

    guint repair_rounds;
    char *repair_model;

    guint linger_seconds;

    ServerSettings server;
} Settings;

/* A missing file gives the defaults. A mistake names its line. */
Settings *settings_load(const char *path, GError **error);
Settings *settings_parse(const char *text, size_t size, GError **error);

/* Whether there is such a setting and, unless `value` is NULL, whether that will do for it. */
bool settings_check(const char *section, const char *key, const char *value, GError **error);
/* Its default, or NULL. */
const char *settings_preset(const char *section, const char *key);
bool settings_is_of_options(const char *section);

Settings *settings_ref(Settings *settings);
void settings_unref(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)

/* The items of a value that is a list, separated by commas or spaces. NULL has none. */
char **settings_list(const char *value);
