/* Opening a pull request, through the person's own gh or glab. */
#pragma once

#include "repo/remote.h"

typedef struct {
    const char *branch;
    const char *base;    /* NULL for the remote's default branch. */
    const char *message; /* Its first line is the title. */
    const char *scratch;
} PullRequest;

/* {opened, url, problem}. Unless it was opened, `url` is the page that would open it, if there is
 * one. The branch has been pushed by now, so what goes wrong is only a `problem`. */
json_t *forge_open(const Remote *remote, const PullRequest *request);
