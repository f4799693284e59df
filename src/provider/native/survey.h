/* Adding pieces of the host to a view, without the secrets that lie among them. */
#pragma once

#include <stdbool.h>

#include "provider/native/view.h"

typedef struct {
    View *view;
    /* Real paths. Neither they nor a folder above one is shown whole. */
    GPtrArray *private_folders;
    GHashTable *consulted; /* What was looked at, with its change time then. */
    GHashTable *shown;
    /* What exists on the way to a real path, with its text if it is a link. */
    GHashTable *followed;
} Survey;

/* Begins with the system's folders. */
Survey *survey_new(void);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

void survey_keep_private(Survey *survey, const char *folder);

/* Notes that the outcome depends on `path`. */
void survey_consult(Survey *survey, const char *path);

/* Whether nothing in a survey's `consulted` has changed since. */
bool survey_is_current(GHashTable *consulted);

/* Returns the real path, or NULL, and recreates inside each link on the way there. */
char *survey_resolve(Survey *survey, const char *path);

/* Whether the folder holds anybody's anything, as /tmp does. */
bool folder_is_shared(const char *folder);

/* Shows the file or folder at a real path, unless it is private. */
void survey_show(Survey *survey, const char *real);

/* The same for `name` in `folder`, if there is one. */
void survey_show_part(Survey *survey, const char *folder, const char *name);
