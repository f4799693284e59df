#include "harness/codex_requests.h"

#include "harness/codex_items.h"
#include "harness/held.h"

static json_t *questions_of(const json_t *asked)
{
    json_t *questions = json_array();
    for (size_t i = 0; i < json_array_size(asked); i++) {
        const json_t *labels = json_object_get(json_array_get(asked, i), "options");
        json_t *options = json_array();
        for (size_t k = 0; k < json_array_size(labels); k++)
            json_array_append_new(options, json_pack("{sO}", "label", json_array_get(labels, k)));
        json_array_append_new(questions, json_pack("{ss so}", "question",
                                                   json_get_text(json_array_get(asked, i), "title"),
                                                   "options", options));
    }
    return questions;
}

static json_t *answers_of(const json_t *questions, const Answer *answer)
{
    json_t *answers = json_object();
    for (size_t i = 0; i < json_array_size(questions); i++)
        json_object_set_new(answers, json_get_text(json_array_get(questions, i), "id"),
                            json_pack("{s[o]}", "answers", json_text(answer_text(answer, i))));
    return json_pack("{so}", "answers", answers);
}

static char *answers_as_text(const json_t *questions, const Answer *answer)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(questions); i++)
        g_string_append_printf(text, "%s> %s\n\n%s", i ? "\n\n" : "",
                               json_get_text(json_array_get(questions, i), "question"),
                               answer_text(answer, i));
    return g_string_free(text, FALSE);
}

void codex_respond(const json_t *request, const Answer *answer, Exchange *exchange)
{
    if (json_has_string(request, "method", CODEX_QUESTION))
        rpc_respond(request, answers_of(json_object_get(rpc_params(request), "questions"), answer),
                    exchange);
    else if (json_has_string(request, "method", CODEX_FORM))
        rpc_respond(
            request,
            json_pack("{ss sn}", "action", answer->allows ? "accept" : "decline", "content"),
            exchange);
    else if (json_is_object(request))
        rpc_respond(request, json_pack("{ss}", "decision", answer->allows ? "accept" : "decline"),
                    exchange);
}

char *codex_answer_as_message(const json_t *request, const Answer *answer)
{
    if (json_is_array(request))
        return answers_as_text(request, answer);
    return !answer->allows && *answer_text(answer, 0) ? answer_denial(answer) : NULL;
}

static void ask_permission(const char *id, const Items *items, const json_t *changes,
                           const json_t *request, Exchange *exchange)
{
    const char *item_id = json_get_text(rpc_params(request), "itemId");
    const json_t *call = items_find_call(items, item_id);
    bool is_command = json_has_string(request, "method", CODEX_COMMAND_APPROVAL);
    g_autoptr(json_t) input = is_command ? codex_command_input(rpc_params(request))
                                         : codex_change_request(json_object_get(changes, item_id));
    const char *change = call ? json_get_text(call, "tool_name") : "Edit";
    exchange_ask_permission(exchange, id, is_command ? "Bash" : change, input);
}

/* Only its message names the tool, in quotes. */
static void ask_about_mcp_call(const char *id, const json_t *params, Exchange *exchange)
{
    g_auto(GStrv) parts = g_strsplit(json_get_text(params, "message"), "\"", 3);
    g_autofree char *tool = g_strdup_printf("mcp__%s__%s", json_get_text(params, "serverName"),
                                            g_strv_length(parts) == 3 ? parts[1] : "tool");
    exchange_ask_permission(exchange, id, tool,
                            json_object_get(json_object_get(params, "_meta"), "tool_params"));
}

void codex_ask(Rpc *rpc, const Items *items, const json_t *changes, const json_t *request,
               bool asks, Exchange *exchange)
{
    bool is_question = json_has_string(request, "method", CODEX_QUESTION);
    bool is_form = json_has_string(request, "method", CODEX_FORM);
    bool is_servers_own = is_form && !json_has_string(json_object_get(rpc_params(request), "_meta"),
                                                      "codex_approval_kind", "mcp_tool_call");
    if (is_servers_own || (!is_question && !asks)) {
        codex_respond(request, &(Answer){.allows = !is_servers_own}, exchange);
        return;
    }
    g_autofree char *id = rpc_hold(rpc, request, exchange);
    if (id && is_question)
        exchange_ask_questions(exchange, id, json_object_get(rpc_params(request), "questions"));
    else if (id && is_form)
        ask_about_mcp_call(id, rpc_params(request), exchange);
    else if (id)
        ask_permission(id, items, changes, request, exchange);
}

void codex_ask_in_passing(Rpc *rpc, const json_t *asked, Exchange *exchange)
{
    g_autoptr(json_t) questions = questions_of(asked);
    if (!held_has_room(rpc->held, REQUESTS_MAX, NULL, questions))
        return;
    g_autofree char *id = rpc_hold(rpc, questions, exchange);
    exchange_ask_questions(exchange, id, questions);
}
