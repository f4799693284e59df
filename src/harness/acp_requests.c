#include "harness/acp_requests.h"

#include "base/excerpt.h"
#include "base/string_sets.h"
#include "harness/held.h"
#include "policy/guards.h"

static json_t *fields_of(const json_t *params)
{
    return json_object_get(json_object_get(params, "requestedSchema"), "properties");
}

/* Each as {label, description, value}. */
static json_t *options_of(const json_t *field)
{
    if (json_has_string(field, "type", "boolean"))
        return json_pack("[{ss sb} {ss sb}]", "label", "yes", "value", true, "label", "no", "value",
                         false);
    const json_t *schema =
        json_object_get(field, "items") ? json_object_get(field, "items") : field;
    json_t *options = json_array();
    for (const char *const *key = STRV("enum", "oneOf", "anyOf"); *key; key++) {
        const json_t *list = json_object_get(schema, *key);
        for (size_t i = 0; i < json_array_size(list); i++) {
            json_t *each = json_array_get(list, i);
            json_t *value = json_is_object(each) ? json_object_get(each, "const") : each;
            const char *title = json_get_string(each, "title");
            json_array_append_new(options,
                                  json_pack("{ss? ss* sO?}", "label",
                                            title ? title : json_string_value(value), "description",
                                            json_get_string(each, "description"), "value", value));
        }
    }
    return options;
}

static json_t *form_questions(const json_t *params)
{
    json_t *fields = fields_of(params), *questions = json_array();
    const char *message = json_get_text(params, "message");
    /* Every field may repeat it. */
    g_autofree char *brief = excerpt_of(message, strlen(message));
    for (void *each = json_object_iter(fields); each && json_array_size(questions) < QUESTIONS_MAX;
         each = json_object_iter_next(fields, each)) {
        const json_t *field = json_object_iter_value(each);
        const char *title = json_get_string(field, "title");
        const char *text = json_get_string(field, "description");
        json_array_append_new(questions,
                              json_pack("{ss ss so}", "question", text ? text : brief, "header",
                                        title ? title : json_object_iter_key(each), "options",
                                        options_of(field)));
    }
    if (!json_array_size(questions))
        json_array_append_new(questions, json_pack("{ss}", "question", message));
    return questions;
}

static json_t *value_of(const json_t *field, const char *text)
{
    g_autoptr(json_t) options = options_of(field);
    for (size_t i = 0; i < json_array_size(options); i++)
        if (json_has_string(json_array_get(options, i), "label", text))
            return json_incref(json_object_get(json_array_get(options, i), "value"));
    g_autoptr(json_t) number = json_loads(text, JSON_DECODE_ANY, NULL);
    return json_is_number(number) &&
                   g_strv_contains(STRV("number", "integer"), json_get_text(field, "type"))
               ? g_steal_pointer(&number)
               : json_text(text);
}

static json_t *form_content(const json_t *params, const Answer *answer)
{
    json_t *fields = fields_of(params), *content = json_object();
    size_t index = 0;
    for (void *each = json_object_iter(fields); each; each = json_object_iter_next(fields, each)) {
        const json_t *field = json_object_iter_value(each);
        json_t *value = value_of(field, answer_text(answer, index++));
        json_object_set_new(content, json_object_iter_key(each),
                            json_has_string(field, "type", "array") ? json_pack("[o]", value)
                                                                    : value);
    }
    return content;
}

/* A NULL `denial` allows it. No choice is made for longer than once, if that can be helped. */
static void decide(const json_t *request, const char *denial, Exchange *exchange)
{
    const json_t *options = json_object_get(rpc_params(request), "options");
    const char *chosen = NULL;
    for (const char *const *kind = denial ? STRV("reject_once", "reject_always")
                                          : STRV("allow_once", "allow_always");
         *kind; kind++)
        for (size_t i = 0; !chosen && i < json_array_size(options); i++)
            if (json_has_string(json_array_get(options, i), "kind", *kind))
                chosen = json_get_string(json_array_get(options, i), "optionId");
    rpc_respond(request,
                json_pack("{s{ss ss*} s{so}}", "outcome", "outcome",
                          chosen ? "selected" : "cancelled", "optionId", chosen, "_meta", "denial",
                          json_text(denial)),
                exchange);
}

static void on_permission(AcpRequests *requests, const json_t *request, const json_t *call,
                          Exchange *exchange)
{
    const Policy *policy = requests->policy;
    const char *tool = json_get_text(call, "tool");
    json_t *input = json_object_get(call, "input");
    const GuardRule *rule = policy ? guards_judge(policy, tool, input, NULL) : NULL;
    g_autoptr(json_t) block = rule ? guards_describe(rule, tool, input) : NULL;
    /* The block of a whole tool is logged with its result. */
    if (rule && !policy_denies_tool(policy, tool))
        exchange->emit(exchange->data, EVENT_STATUS,
                       event_status_message("policy.blocked", json_copy(block)));
    if (rule || !requests->asks) {
        decide(request, json_get_string(block, "text"), exchange);
        return;
    }
    g_autofree char *id = rpc_hold(requests->rpc, request, exchange);
    if (id)
        exchange_ask_permission(exchange, id, tool, input);
}

static void on_form(AcpRequests *requests, const json_t *request, Exchange *exchange)
{
    g_autoptr(json_t) questions = form_questions(rpc_params(request));
    g_autofree char *id = rpc_hold(requests->rpc, request, exchange);
    acp_items_close_texts(requests->shown, exchange);
    if (id)
        exchange_ask_questions(exchange, id, questions);
}

/* So that a person is not asked before they have seen what led to the question. */
static bool put_off(AcpRequests *requests, const json_t *request)
{
    const char *id = json_get_string(json_object_get(rpc_params(request), "_meta"), "afterCall");
    return id && !items_find_call(requests->shown->items, id) &&
           held_has_room(requests->early, REQUESTS_MAX, NULL, request) &&
           json_array_append(requests->early, (json_t *)request) == 0;
}

/* A sub-agent's calls get no updates, so they are neither awaited nor shown. */
void acp_requests_receive(AcpRequests *requests, const json_t *request, bool is_from_subagent,
                          Exchange *exchange)
{
    if (!is_from_subagent && put_off(requests, request))
        return;
    if (!json_has_string(request, "method", ACP_PERMISSION)) {
        on_form(requests, request, exchange);
        return;
    }
    const json_t *update = json_object_get(rpc_params(request), "toolCall");
    g_autoptr(json_t) call = is_from_subagent
                                 ? acp_call_of(update)
                                 : acp_items_show_call(requests->shown, update, exchange);
    on_permission(requests, request, call, exchange);
}

void acp_requests_resume(AcpRequests *requests, Exchange *exchange)
{
    g_autoptr(json_t) early = requests->early;
    requests->early = json_array();
    for (size_t i = 0; i < json_array_size(early); i++)
        acp_requests_receive(requests, json_array_get(early, i), false, exchange);
}

void acp_requests_answer(AcpRequests *requests, const Answer *answer, Exchange *exchange)
{
    g_autoptr(json_t) request = rpc_take(requests->rpc, answer->request_id);
    g_autofree char *denial = answer->allows ? NULL : answer_denial(answer);
    if (json_has_string(request, "method", ACP_PERMISSION))
        decide(request, denial, exchange);
    else if (request)
        rpc_respond(request,
                    json_pack("{ss so}", "action", "accept", "content",
                              form_content(rpc_params(request), answer)),
                    exchange);
}

static void cancel(const json_t *request, Exchange *exchange)
{
    rpc_respond(request,
                json_has_string(request, "method", ACP_PERMISSION)
                    ? json_pack("{s{ss}}", "outcome", "outcome", "cancelled")
                    : json_pack("{ss}", "action", "cancel"),
                exchange);
}

void acp_requests_cancel(AcpRequests *requests, Exchange *exchange)
{
    for (json_t *request; (request = rpc_take(requests->rpc, NULL)); json_decref(request))
        cancel(request, exchange);
    for (size_t i = 0; i < json_array_size(requests->early); i++)
        cancel(json_array_get(requests->early, i), exchange);
    json_array_clear(requests->early);
}
