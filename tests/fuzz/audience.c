#include "audience.h"

static void follow_item(Audience *audience, EventType type, const json_t *message)
{
    const char *id = json_get_string(message, "item_id");
    g_assert_true(id && json_get_string(message, "item_kind"));
    if (json_has_string(message, "item_kind", "tool_result"))
        return;
    json_int_t count = json_get_integer(audience->open, id);
    g_assert_true(count > 0 || type == EVENT_ITEM_STARTED);
    count += (type == EVENT_ITEM_STARTED) - (type == EVENT_ITEM_COMPLETED);
    json_object_del(audience->open, id);
    if (count)
        json_object_set_new(audience->open, id, json_integer(count));
}

static void assert_shown_safely(Audience *audience, const json_t *event)
{
    auto_free char *shown = NULL;
    size_t size;
    FILE *terminal = stdout;
    stdout = must(open_memstream(&shown, &size));
    transcript_print(&audience->transcript, event);
    fclose(stdout);
    stdout = terminal;
    g_assert_cmpuint(strlen(shown), ==, size);
    assert_printable(shown, "\n\t");
}

static void emit(void *data, EventType type, json_t *message)
{
    Audience *audience = data;
    g_assert_true(json_is_object(message));
    if (type == EVENT_ITEM_STARTED || type == EVENT_ITEM_DELTA || type == EVENT_ITEM_COMPLETED)
        follow_item(audience, type, message);
    json_t *id = json_object_get(json_object_get(message, "metadata"), "request_id");
    if (type == EVENT_PERMISSION_REQUESTED || type == EVENT_INPUT_REQUESTED)
        g_assert_true(json_is_string(id) && json_array_append(audience->requests, id) == 0);

    g_autoptr(json_t) event = event_new(type, "session", message);
    assert_sendable(event);
    assert_shown_safely(audience, event);
}

Audience *audience_new(void)
{
    Audience *audience = g_new(Audience, 1);
    *audience = (Audience){
        {emit, audience, g_string_new(NULL)}, json_object(), json_array(), {.is_history = true}};
    return audience;
}

void audience_free(Audience *audience)
{
    audience->transcript.in_line = false;
    transcript_finish(&audience->transcript);
    g_string_free(audience->exchange.to_agent, TRUE);
    json_decref(audience->exchange.ending);
    json_decref(audience->open);
    json_decref(audience->requests);
    g_free(audience);
}

void audience_assert_no_open_item(const Audience *audience)
{
    g_assert_cmpuint(json_object_size(audience->open), ==, 0);
}
