/* The variables that a sandbox's programs start with. */
#pragma once

#include "engine/box.h"

/* `given` are those of its outfit, and `image` is a description or NULL. */
char **box_variables(const Box *box, const WorkspaceRow *row, const json_t *image, char **given,
                     const Builder *builder);
