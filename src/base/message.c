#include "base/message.h"

#include <string.h>

#include "wire/scope.h"

bool message_send(int fd, CallMessage type, const json_t *value, const Wait *wait)
{
    char *line = json_to_line(value);
    if (!line)
        return refuse(EINVAL);
    auto_frame Frame frame = {.type = type,
                              .payload = {(uint8_t *)line, strlen(line), strlen(line)}};
    return frame.payload.size <= CALL_PAYLOAD_MAX ? frame_send(fd, &frame, wait) : refuse(EMSGSIZE);
}

json_t *message_parse(const Frame *frame)
{
    return json_loadb((const char *)frame->payload.data, frame->payload.size, 0, NULL);
}

json_t *message_of_error(const GError *error)
{
    return json_pack("{ss so}", "code", error_code_name(error), "message",
                     json_text(error->message));
}

bool message_fail(const json_t *payload, GError **error)
{
    const char *text = json_get_string(payload, "message");
    return fail(error, error_code_from_name(json_get_string(payload, "code")), "%s",
                text ? text : "the engine failed");
}
