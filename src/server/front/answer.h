/* Answers: JSON, errors, and streams of events. */
#pragma once

#include "server/front/visit.h"

/* What every answer has. */
Headers *answer_headers(const char *content_type);

void answer_json(Visit *visit, unsigned status, const json_t *value);
void answer_error(Visit *visit, const GError *error);
/* The same for an operation, with the field that is at fault. The second is for a call that was not
 * admitted. */
void answer_failure(Visit *visit, const Call *call, const GError *error);
void answer_unfit(Visit *visit, const Call *call, const GError *error);

/* Runs an operation that has no streams, on this thread. */
void answer_call(Visit *visit, const Call *call);
