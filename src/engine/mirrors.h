/* The mirrors and private registries in a caller's own settings for npm, Yarn, pip, uv, Go and
 * cargo. Each becomes a rule, and its address is handed inside. What has a token is served by the
 * gateway instead, so that the token stays out here. A project's settings are never read. */
#pragma once

#include "engine/outfit.h"
#include "engine/probes.h"
#include "gateway/registry.h"

/* Each takes a port inside, counting down from the gateway's. Any more go without their token. */
#define REGISTRIES_MAX 8

typedef struct {
    const char *const *variables; /* The caller's. */
    const HostProbe *probe;
    const Wait *wait;

    HostRules *rules;
    Outfit *outfit;
    GPtrArray *registries;
    char ***trusted; /* Files of certificates that the settings name, as the variables for them. */
    bool lends_logins; /* Otherwise not even those in the machine's own files are used. */
} Mirrors;

void mirrors_add(Mirrors *mirrors, const char *const *presets);

/* The rest is for the files that read each family's settings. */

void mirrors_add_npm(Mirrors *mirrors, bool with_npm, bool with_yarn);
void mirrors_add_python(Mirrors *mirrors);

/* A path may begin with ~/ or, for XDG_CONFIG_HOME, with %/. Returns "" if there is no such file.
 */
char *mirrors_read(const Mirrors *mirrors, const char *path);
/* Takes a setting that names a file of certificates. NULL is none. */
void mirrors_trust(Mirrors *mirrors, const char *variable, const char *path);
/* The last group of each match, a line at a time. */
char **mirrors_find(const char *text, const char *expression);
/* The same for the last match alone, or NULL. */
char *mirrors_find_last(const char *text, const char *expression);

/* Allows its host, and returns it with no password, or NULL if it is not for HTTP. */
char *mirrors_admit(Mirrors *mirrors, const char *url);
/* The Authorization header for a password in the URL, or NULL. */
char *mirrors_login_of(const char *url);
char *mirrors_basic_login(const char *user, const char *password);
/* NULL if there are too many. */
Registry *mirrors_new_registry(Mirrors *mirrors, bool is_npm);
