/* Files that come with a message. They go to the sandbox's home, and so never join the draft. */
#pragma once

#include "engine/box.h"

#define ATTACHMENTS_MAX 20
#define ATTACHMENT_BYTES_MAX ((size_t)10 << 20) /* Of all together. */

/* `given` is [{filename, mime_type?, data_b64}], or NULL. */
bool attachments_check(const json_t *given, GError **error);
/* Only whether their bytes are few enough. */
bool attachments_fit(const json_t *given);
/* Padded, and with no white space. */
bool is_base64(const char *text);

/* Writes them inside. Returns an array of Attachment, which point into `given`. */
GArray *attachments_deliver(const Box *box, const json_t *given, GError **error);

/* As EVENT_USER_PROMPT lists them. */
json_t *attachments_describe(const GArray *attachments);
/* The message, and then where they are. */
char *attachments_mention(const char *text, const GArray *attachments);
