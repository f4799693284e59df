/* What git leaves in a repository when it fails or is killed: half-written objects, which hold on
 * to a disk that is full, and lock files, which would refuse the same command for good. */
#pragma once

#include <stdbool.h>

#define MIRROR_NAME "mirror.git"
#define DRAFTS_NAME "drafts.git"

/* Remembers that git has failed in there, if it is one of a project's two. */
void litter_suspect(const char *git_dir);
/* With NULL, whether it has anywhere. */
bool litter_is_suspected(const char *git_dir);

/* No git may be at work in there. */
void litter_clear(const char *git_dir);
/* The same for every project in the folder. */
void litter_clear_all(const char *repos);
