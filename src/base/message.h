/* Frames whose payload is JSON, as on the engine's socket. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "wire/call_protocol.h"
#include "wire/frame.h"

/* Fails with errno. */
bool message_send(int fd, CallMessage type, const json_t *value, const Wait *wait);

/* NULL if the payload is not JSON. */
json_t *message_parse(const Frame *frame);

/* An error as the payload of CALL_ERROR, and back. The second returns false. */
json_t *message_of_error(const GError *error);
bool message_fail(const json_t *payload, GError **error);
