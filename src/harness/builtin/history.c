#include "harness/builtin/history.h"

#include <string.h>

#include "harness/builtin/text.h"

#define NO_RESULT "The turn was stopped before this call had a result. It may have run in part."
#define NO_IMAGE "[An image is left out here.]"
#define NO_REPLIES "[Your earlier steps here are left out to save room. Their effects remain.]"

#define PART_BYTES 64
#define IMAGE_BYTES ((size_t)1600 * BYTES_PER_TOKEN)

/* So many messages at the end are left whole while the older are cut to these sizes. */
#define RECENT 4
#define OLD_REPLY_BYTES 400
#define OLD_PROMPT_BYTES 4000

static json_t *message_at(const History *history, size_t index)
{
    return json_array_get(history->messages, index);
}

static size_t count_of(const History *history)
{
    return json_array_size(history->messages);
}

static void unsettle(History *history, size_t index)
{
    history->settled = MIN(history->settled, index);
}

static json_t *text_part(const char *text)
{
    return json_pack("{ss so}", "type", "text", "text", json_text(text));
}

void history_add_prompt(History *history, const Prompt *prompt)
{
    json_t *parts = json_pack("[o]", text_part(prompt->text));
    for (size_t i = 0; i < prompt->attachment_count; i++) {
        const Attachment *each = &prompt->attachments[i];
        if (attachment_is_image(each))
            json_array_append_new(parts, json_pack("{ss ss ss}", "type", "image", "mime_type",
                                                   each->mime_type, "data", each->base64));
    }
    json_array_append_new(history->messages, json_pack("{ss so}", "role", "user", "parts", parts));
}

void history_add_note(History *history, const char *text)
{
    json_array_append_new(history->messages, json_pack("{ss s[o] sb}", "role", "user", "parts",
                                                       text_part(text), "is_note", true));
}

void history_add_reply(History *history, json_t *parts, const char *binding)
{
    /* Providers refuse a message that ends in reasoning. */
    for (size_t i = json_array_size(parts); i-- && part_is(json_array_get(parts, i), "reasoning");)
        json_array_remove(parts, i);
    if (json_array_size(parts))
        json_array_append_new(history->messages, json_pack("{ss sO ss}", "role", "assistant",
                                                           "parts", parts, "binding", binding));
    json_decref(parts);
}

static bool has_part(const json_t *message, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(message_parts(message)); i++)
        if (json_has_string(json_array_get(message_parts(message), i), key, value))
            return true;
    return false;
}

bool history_has_call(const History *history, const char *id)
{
    for (size_t i = 0; i < count_of(history); i++)
        if (has_part(message_at(history, i), "id", id))
            return true;
    return false;
}

void history_set_result(History *history, json_t *call, const char *text, bool failed)
{
    json_object_set_new(call, "result", json_text(*text ? text : "[No output.]"));
    json_object_set_new(call, "failed", json_boolean(failed));
    unsettle(history, count_of(history) - 1);
}

const char *call_result(const json_t *call, bool *ret_failed)
{
    const char *result = json_get_string(call, "result");
    *ret_failed = !result || json_get_flag(call, "failed");
    return result ? result : NO_RESULT;
}

/* `stand_in` may be NULL. */
static bool drop_parts(History *history, size_t index, const char *type, const char *stand_in)
{
    json_t *parts = message_parts(message_at(history, index));
    bool found = false;
    for (size_t i = json_array_size(parts); i--;) {
        if (!part_is(json_array_get(parts, i), type))
            continue;
        if (stand_in)
            json_array_set_new(parts, i, text_part(stand_in));
        else
            json_array_remove(parts, i);
        unsettle(history, index);
        found = true;
    }
    return found;
}

static bool drop_everywhere(History *history, const char *type, const char *stand_in)
{
    bool found = false;
    for (size_t i = 0; i < count_of(history); i++)
        found |= drop_parts(history, i, type, stand_in);
    return found;
}

bool history_drop_reasoning(History *history)
{
    return drop_everywhere(history, "reasoning", NULL);
}

bool history_drop_images(History *history)
{
    bool found = drop_everywhere(history, "image", NO_IMAGE);
    if (found)
        history_drop_reasoning(history);
    return found;
}

void history_rebind(History *history, const char *binding)
{
    for (size_t i = 0; i < count_of(history); i++)
        if (has_part(message_at(history, i), "type", "reasoning") &&
            !json_has_string(message_at(history, i), "binding", binding))
            history_drop_reasoning(history);
}

static size_t size_as_json(const json_t *value)
{
    return value ? json_dumpb(value, NULL, 0, JSON_COMPACT) : 0;
}

static size_t message_size(const json_t *message)
{
    size_t size = 0;
    for (size_t i = 0; i < json_array_size(message_parts(message)); i++) {
        const json_t *part = json_array_get(message_parts(message), i);
        size += PART_BYTES + (part_is(part, "image") ? IMAGE_BYTES : 0) +
                strlen(json_get_text(part, "text")) + strlen(json_get_text(part, "result")) +
                size_as_json(json_object_get(part, "input")) +
                size_as_json(json_object_get(part, "block"));
    }
    return size;
}

size_t history_size(const History *history)
{
    size_t size = 0;
    for (size_t i = 0; i < count_of(history); i++)
        size += message_size(message_at(history, i));
    return size;
}

typedef struct {
    History *history;
    size_t size, room;
    const json_t *prompt; /* The latest. */
} Shortening;

static void abridge_member(json_t *object, const char *key, size_t limit)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value) && json_string_length(value) > limit) {
        g_autofree char *shorter = text_abridge(json_string_value(value), limit);
        json_object_set_new(object, key, json_text(shorter));
    } else if (!json_is_string(value) && size_as_json(value) > limit) {
        json_object_set_new(object, key, json_null());
    }
}

static void abridge(Shortening *shortening, size_t index, size_t limit)
{
    const json_t *message = message_at(shortening->history, index);
    size_t before = message_size(message);
    if (limit < IMAGE_BYTES)
        drop_parts(shortening->history, index, "image", NO_IMAGE);
    for (size_t i = 0; i < json_array_size(message_parts(message)); i++) {
        json_t *part = json_array_get(message_parts(message), i);
        json_t *input = json_object_get(part, "input");
        abridge_member(part, "text", limit);
        abridge_member(part, "result", limit);
        for (void *each = json_object_iter(input); each; each = json_object_iter_next(input, each))
            abridge_member(input, json_object_iter_key(each), limit);
    }
    shortening->size = shortening->size - before + message_size(message);
    if (message_size(message) != before)
        unsettle(shortening->history, index);
}

static bool is_too_long(const Shortening *shortening)
{
    return shortening->size > shortening->room;
}

static void abridge_all(Shortening *shortening, size_t limit)
{
    for (size_t i = 0; is_too_long(shortening) && i < count_of(shortening->history); i++)
        abridge(shortening, i, limit);
}

static void abridge_old(Shortening *shortening)
{
    const History *history = shortening->history;
    for (size_t i = 0; is_too_long(shortening) && i + RECENT < count_of(history); i++)
        if (message_at(history, i) != shortening->prompt)
            abridge(shortening, i,
                    message_is_reply(message_at(history, i)) ? OLD_REPLY_BYTES : OLD_PROMPT_BYTES);
}

/* Or the message would read as a request that is still to be met. */
static void mark_gap(Shortening *shortening, size_t index)
{
    const json_t *message = message_at(shortening->history, index);
    if (has_part(message, "text", NO_REPLIES))
        return;
    json_array_append_new(message_parts(message), text_part(NO_REPLIES));
    shortening->size += PART_BYTES + strlen(NO_REPLIES);
    unsettle(shortening->history, index);
}

/* What the person asked for outlasts what was done about it. */
static void remove_oldest(Shortening *shortening, bool spares_prompts)
{
    History *history = shortening->history;
    for (size_t i = 0; is_too_long(shortening) && i + 1 < count_of(history);) {
        const json_t *message = message_at(history, i);
        bool is_reply = message_is_reply(message);
        if (message == shortening->prompt || (spares_prompts && !is_reply)) {
            i++;
            continue;
        }
        shortening->size -= message_size(message);
        json_array_remove(history->messages, i);
        unsettle(history, i);
        if (is_reply && i)
            mark_gap(shortening, i - 1);
    }
}

static const json_t *find_latest_prompt(const History *history)
{
    for (size_t i = count_of(history); i--;)
        if (!message_is_reply(message_at(history, i)) &&
            !json_get_flag(message_at(history, i), "is_note"))
            return message_at(history, i);
    return NULL;
}

bool history_shorten(History *history, size_t room)
{
    size_t before = history_size(history);
    if (before <= room)
        return false;
    history_drop_reasoning(history);
    Shortening shortening = {history, history_size(history), room, find_latest_prompt(history)};
    abridge_old(&shortening);
    /* One huge text must not cost all the rest. */
    abridge_all(&shortening, room * 3 / 4);
    remove_oldest(&shortening, true);
    remove_oldest(&shortening, false);
    for (size_t limit = room / 2; limit >= ABRIDGED_LEAST; limit /= 2)
        abridge_all(&shortening, limit);
    return shortening.size < before;
}
