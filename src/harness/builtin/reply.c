#include "harness/builtin/reply.h"

#include <string.h>

#include "base/ids.h"

#define NAME_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"
#define BLANKS " \t\r\n"

static void part_free(void *data)
{
    g_autofree Part *part = data;
    g_free(part->key);
    g_string_free(part->text, TRUE);
    g_free(part->given_id);
    g_free(part->name);
    json_decref(part->block);
}

Reply reply_new(const Protocol *protocol, const History *history, Items *items, Exchange *exchange)
{
    return (Reply){protocol,
                   history,
                   items,
                   exchange,
                   .pending = g_string_new(NULL),
                   .parts = g_ptr_array_new_with_free_func(part_free)};
}

void reply_clear(Reply *reply)
{
    g_string_free(reply->pending, TRUE);
    g_ptr_array_unref(reply->parts);
    g_free(reply->complaint);
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, BLANKS)];
}

static bool is_broken(const Reply *reply)
{
    return reply->end >= REPLY_FAILED;
}

void reply_end(Reply *reply, ReplyEnd end)
{
    if (reply->end == REPLY_OPEN || (end >= REPLY_FAILED && !is_broken(reply)))
        reply->end = end;
}

/* Calls stay open to the end, since Chat Completions may interleave them. */
Part *reply_begin_part(Reply *reply, PartKind kind, json_int_t index)
{
    GPtrArray *parts = reply->parts;
    if (parts->len == PARTS_MAX) {
        reply_end(reply, REPLY_GARBLED);
        return NULL;
    }
    const Part *last = parts->len ? parts->pdata[parts->len - 1] : NULL;
    if (last && last->kind != PART_CALL)
        items_close(reply->items, last->key, reply->exchange);
    Part *part = g_new(Part, 1);
    *part = (Part){kind, index, g_strdup_printf("#%u", parts->len), g_string_new(NULL)};
    g_ptr_array_add(parts, part);
    return part;
}

/* Local servers give no id, or the same one each time. */
static char *choose_id(const Reply *reply, const char *id)
{
    bool is_fit = *id && strlen(id) <= CALL_ID_MAX && !id[strspn(id, NAME_LETTERS)] &&
                  !items_is_open(reply->items, id) && !history_has_call(reply->history, id);
    return is_fit ? g_strdup(id) : id_new();
}

Part *reply_begin_call(Reply *reply, json_int_t index, const char *id, const char *name)
{
    Part *part = reply_begin_part(reply, PART_CALL, index);
    if (!part)
        return NULL;
    g_free(part->key);
    part->key = choose_id(reply, id);
    part->given_id = g_strdup(id);
    part->name = g_strcanon(g_strndup(*name ? name : "unnamed", TOOL_NAME_MAX), NAME_LETTERS, '_');
    items_open_call(reply->items, part->key, part->key, part->name, reply->exchange);
    return part;
}

void reply_add(Reply *reply, Part *part, const char *text)
{
    if (!part || !text || !*text)
        return;
    if (part->kind != PART_CALL && !part->text->len)
        items_open_text(reply->items, part->key,
                        part->kind == PART_TEXT ? ITEM_MESSAGE : ITEM_REASONING, reply->exchange);
    g_string_append(part->text, text);
    items_add(reply->items, part->key, text, reply->exchange);
}

static void note_complaint(Reply *reply, const char *text)
{
    if (!reply->complaint)
        reply->complaint = g_strdup(text);
    reply_end(reply, REPLY_FAILED);
}

/* An event that cannot be read may have been the middle of a file or a command. */
static void read_event(Reply *reply, const char *text)
{
    g_autoptr(json_t) event = json_loads(text, JSON_ALLOW_NUL, NULL);
    const json_t *failure = json_object_get(event, "error");
    if (!event)
        reply_end(reply, REPLY_GARBLED);
    else if (failure && !json_is_null(failure))
        note_complaint(reply, text);
    else
        reply->was_understood |= reply->protocol->read(reply, event);
}

/* Both APIs put an event's JSON on one line, and repeat its type there. */
static void read_line(Reply *reply)
{
    char *line = reply->pending->str;
    const char *data = g_str_has_prefix(line, "data:") ? g_strstrip(line + strlen("data:")) : "";
    if (g_str_equal(data, "[DONE]"))
        reply_end(reply, REPLY_WHOLE);
    else if (*data)
        read_event(reply, data);
    else if (g_str_has_prefix(line, "error:")) /* From llama.cpp. */
        note_complaint(reply, line + strlen("error:"));
    reply->was_understood |= *line == ':' || g_str_has_prefix(line, "event:");
    g_string_truncate(reply->pending, 0);
}

bool reply_feed(Reply *reply, const char *bytes, size_t size)
{
    for (const char *c = bytes; c < bytes + size && !is_broken(reply); c++) {
        if (reply->form == FORM_UNKNOWN && !g_ascii_isspace(*c))
            reply->form = *c == '{' ? FORM_OBJECT : FORM_STREAM;
        if (reply->form == FORM_STREAM && (*c == '\n' || *c == '\r'))
            read_line(reply);
        else if (reply->pending->len == EVENT_BYTES_MAX)
            reply_end(reply, REPLY_GARBLED);
        else if (reply->form != FORM_UNKNOWN)
            g_string_append_c(reply->pending, *c);
    }
    return !is_broken(reply);
}

void reply_finish(Reply *reply)
{
    if (is_broken(reply) || reply->form == FORM_UNKNOWN)
        return;
    if (reply->form == FORM_OBJECT) {
        read_event(reply, reply->pending->str);
        reply_end(reply, REPLY_WHOLE);
    } else {
        read_line(reply);
    }
    if (!reply->was_understood)
        reply_end(reply, REPLY_FOREIGN);
}

static char *find_mistake(const json_t *input, const json_error_t *why, bool is_cut)
{
    if (json_is_object(input))
        return NULL;
    if (is_cut)
        return g_strdup("Your answer reached its length limit inside this call, so the call was "
                        "not made. Do it in smaller pieces.");
    return g_strdup_printf("The arguments are not a JSON object (%s), so the call was not made.",
                           input ? "another kind of value" : why->text);
}

/* A NUL is refused here, so the policy and the tool read the same strings. */
static json_t *call_of(const Part *part, bool is_cut)
{
    json_error_t why;
    bool has_none = is_blank(part->text->str) && !is_cut;
    g_autoptr(json_t) input = has_none ? json_object() : json_loads(part->text->str, 0, &why);
    g_autofree char *mistake = find_mistake(input, &why, is_cut);
    return json_pack("{ss ss ss so so*}", "type", "call", "id", part->key, "name", part->name,
                     "input", mistake ? json_object() : json_incref(input), "mistake",
                     mistake ? json_text(mistake) : NULL);
}

/* Providers refuse a blank text. */
static json_t *text_of(const Part *part)
{
    return part->kind == PART_TEXT && !is_blank(part->text->str)
               ? json_pack("{ss ss}", "type", "text", "text", part->text->str)
               : NULL;
}

static json_t *reasoning_of(const Part *part)
{
    if (part->field)
        json_object_set_new(part->block, part->field, json_text(part->text->str));
    return part->block ? json_pack("{ss sO}", "type", "reasoning", "block", part->block) : NULL;
}

json_t *reply_accept(Reply *reply)
{
    json_t *parts = json_array();
    for (guint i = 0; i < reply->parts->len; i++) {
        const Part *part = reply->parts->pdata[i];
        bool is_cut = reply->end == REPLY_TRUNCATED && i + 1 == reply->parts->len;
        json_t *call = part->kind == PART_CALL ? call_of(part, is_cut) : NULL;
        if (call)
            items_describe_call(reply->items, part->key, part->name,
                                json_object_get(call, "input"));
        items_close(reply->items, part->key, reply->exchange);
        json_array_append_new(parts, call                      ? call
                                     : part->kind == PART_TEXT ? text_of(part)
                                                               : reasoning_of(part));
    }
    return parts;
}

json_t *reply_abandon(Reply *reply)
{
    json_t *parts = json_array();
    items_abandon(reply->items, reply->exchange);
    for (guint i = 0; i < reply->parts->len; i++)
        json_array_append_new(parts, text_of(reply->parts->pdata[i]));
    return parts;
}
