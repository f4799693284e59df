/* Driver.execute, where a service can run a command and write a file, but gives no stdin. */
#pragma once

#include "provider/hosted/api.h"

/* The service's own daemon in a machine. Each function tries once, and both act as the same user.
 */
typedef struct Steward Steward;
struct Steward {
    const Hosted *hosted;
    const Service *service;
    GString *(*run)(const Steward *steward, const char *script, const Wait *wait, GError **error);
    bool (*upload)(const Steward *steward, const char *path, GBytes *content, const Wait *wait,
                   GError **error);
};

/* After a cut it begins again, so `script` must bear being run twice. */
GString *steward_execute(const Steward *steward, const char *script, GBytes *input,
                         const Wait *wait, GError **error);

/* POSTs a multipart form: `text` as `text_field` unless that is NULL, and then the file. */
bool steward_post_form(const Steward *steward, const char *path, const char *text_field,
                       const char *text, const char *file_field, GBytes *content, const Wait *wait,
                       GError **error);
