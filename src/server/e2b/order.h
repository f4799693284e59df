/* From the body that asks for a sandbox to the parameters of two operations. */
#pragma once

#include "base/json.h"

#define BASE_TEMPLATE "base"
#define USUAL_SECONDS 300

/* Adds to those of workspace.create, and to those of term.set. */
bool order_read(json_t *body, json_t *workspace, json_t *term, GError **error);

/* The "timeout" of any such body. `usual` stands for none and for 0. Without that, one is needed.
 */
bool order_read_seconds(const json_t *body, json_int_t usual, json_t *term, GError **error);
