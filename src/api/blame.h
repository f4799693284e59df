/* Which parameter a refusal is about. Messages are written for people, who know a parameter by its
 * flag or by what they typed, so a program is told its name apart. */
#pragma once

#include "api/call.h"

/* The name in quotes that the message begins with, if that is one of `params` or a member of one,
 * as in git.branch. */
char *blame_leading(const GPtrArray *params, const GError *error);

/* As the caller spelled it, or NULL if the message speaks of none that they sent. A flag or a name
 * in quotes counts first, then a value in quotes, then plain words; of equals, the earliest. */
const char *blame_find(const Call *call, const GError *error);
