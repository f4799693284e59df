#include "harness/exchange.h"

#include <string.h>

#include "base/excerpt.h"
#include "base/string_sets.h"
#include "harness/items.h"

#define OPTIONS_MAX 64
/* In base64. Providers refuse the whole conversation for a larger one. */
#define IMAGE_MAX ((size_t)5 << 20)

void exchange_send(Exchange *exchange, json_t *line)
{
    g_autofree char *text = json_to_line(line);
    if (text)
        g_string_append_printf(exchange->to_agent, "%s\n", text);
    json_decref(line);
}

void exchange_note(Exchange *exchange, EventType type, json_t *metadata)
{
    exchange->emit(exchange->data, type, json_pack("{so}", "metadata", metadata));
}

void exchange_begin(Exchange *exchange, int turn, const char *model, json_t *tools)
{
    exchange_note(exchange, turn == 1 ? EVENT_SESSION_STARTED : EVENT_TURN_STARTED,
                  json_pack("{so so si}", "tools",
                            json_is_array(tools) ? json_incref(tools) : json_array(), "model",
                            json_text(model), "turn", turn));
}

void exchange_end(Exchange *exchange, int turn, const char *result, const char *failure)
{
    g_autofree char *why = failure ? excerpt_of(failure, strlen(failure)) : NULL;
    json_decref(exchange->ending);
    exchange->ending =
        json_pack("{s{so si} ss*}", "metadata", "result", json_text(failure ? NULL : result),
                  "turn", turn, "error_message", why);
}

void exchange_report_context(Exchange *exchange, const char *model, double used, double window)
{
    used = CLAMP(used, 0, 1e15);
    if (window >= 1 && window <= 1e15)
        exchange_note(exchange, EVENT_CONTEXT_UPDATE,
                      json_pack("{sI sI sf so s[]}", "tokens_used", (json_int_t)used,
                                "context_window", (json_int_t)window, "percent_used",
                                100 * used / window, "model", json_text(model), "categories"));
}

bool exchange_name_session(Exchange *exchange, const char *id)
{
    if (!id || !g_ascii_isalnum(*id) || strlen(id) >= sizeof exchange->session_id ||
        id[strspn(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.:")])
        return false;
    g_strlcpy(exchange->session_id, id, sizeof exchange->session_id);
    return true;
}

void exchange_ask_permission(Exchange *exchange, const char *request_id, const char *tool,
                             json_t *input)
{
    exchange_note(exchange, EVENT_PERMISSION_REQUESTED,
                  json_pack("{ss ss so so}", "request_id", request_id, "tool_name", tool,
                            "tool_input",
                            json_is_object(input) ? json_incref(input) : json_object(), "summary",
                            call_summary(input)));
}

static json_t *question_of(const json_t *given)
{
    const json_t *offered = json_object_get(given, "options");
    json_t *options = json_array();
    for (size_t i = 0; i < MIN(json_array_size(offered), OPTIONS_MAX); i++) {
        const json_t *option = json_array_get(offered, i);
        json_array_append_new(options,
                              json_pack("{ss ss*}", "label", json_get_text(option, "label"),
                                        "description", json_get_string(option, "description")));
    }
    return json_pack("{ss ss* so}", "question", json_get_text(given, "question"), "header",
                     json_get_string(given, "header"), "options", options);
}

void exchange_ask_questions(Exchange *exchange, const char *request_id, const json_t *questions)
{
    json_t *list = json_array();
    for (size_t i = 0; i < CLAMP(json_array_size(questions), 1, QUESTIONS_MAX); i++)
        json_array_append_new(list, question_of(json_array_get(questions, i)));
    exchange_note(exchange, EVENT_INPUT_REQUESTED,
                  json_pack("{ss so}", "request_id", request_id, "questions", list));
}

const char *answer_text(const Answer *answer, size_t index)
{
    return answer->texts && index < g_strv_length(answer->texts) ? answer->texts[index] : "";
}

char *answer_denial(const Answer *answer)
{
    return g_strchomp(g_strconcat(DENIAL " ", answer_text(answer, 0), NULL));
}

bool attachment_is_image(const Attachment *attachment)
{
    return attachment->mime_type && attachment->base64 && strlen(attachment->base64) <= IMAGE_MAX &&
           g_strv_contains(STRV("image/png", "image/jpeg", "image/gif", "image/webp"),
                           attachment->mime_type);
}
