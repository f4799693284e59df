/* Making images. Every step runs in a sandbox of its own, whose streams are sent to the caller as a
 * command's are. Both return the image as images_list() has it, and a failure leaves nothing. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"

/* From the archive that the caller writes to the first step's stdin. */
json_t *image_import(Engine *engine, const Caller *caller, const char *name, GError **error);

typedef struct {
    const char *name;
    const char *base;         /* An image's name, or NULL to follow the standard recipe. */
    const char *const *setup; /* Shell commands to run afterwards. May be NULL. */
    const json_t *params;     /* For choices_new(). */
} ImageRequest;

json_t *image_build(Engine *engine, const Caller *caller, const ImageRequest *request,
                    GError **error);
