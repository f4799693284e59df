/* A remote's URL, taken apart. No error repeats what was given, since it may hold a password. */
#pragma once

#include "base/error.h"

typedef struct {
    char *text;   /* As it was spelled, less any secret. */
    char *key;    /* The same for every spelling of one remote. */
    char *scheme; /* https, http, ssh or file. */
    char *host;   /* In lower case, with a port unless that is the usual one. "" for a file. */
    char *path;   /* With no slash or .git at either end. A file's is whole. */
    char *user;   /* May be NULL, like the next. */
    char *token;
} Url;

/* Whether it is spelled as a URL, or as USER@HOST:PATH, rather than as a path. */
bool url_is_meant(const char *text);

/* For those who may use nothing of this machine's. ERROR_FORBIDDEN unless it is spelled as HTTP or
 * HTTPS. It looks at no file. */
bool url_check_web(const char *text, GError **error);

/* A path counts from `folder`, and is refused if that is NULL. */
Url *url_parse(const char *text, const char *folder, GError **error);
void url_free(Url *url);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Url, url_free)

/* A submodule's, which may be relative to its parent's. Whoever wrote .gitmodules chose it, so it
 * is never a path on this machine, and is plain HTTP only if the parent is. */
Url *url_of_module(const Url *parent, const char *text, GError **error);

static inline bool url_is_web(const Url *url)
{
    return g_str_has_prefix(url->scheme, "http");
}
