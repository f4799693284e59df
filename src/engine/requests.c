#include "engine/requests.h"

#include <unistd.h>

static void answer_free(void *data)
{
    g_autofree Answer *answer = data;
    if (answer) {
        g_free(answer->request_id);
        g_strfreev(answer->texts);
    }
}

void requests_init(Requests *requests)
{
    *requests = (Requests){.flag = flag_new(), .pending = json_array()};
}

void requests_clear(Requests *requests)
{
    close(requests->flag);
    json_decref(requests->pending);
    g_queue_clear_full(&requests->answers, answer_free);
    answer_free(requests->taken);
}

static void send_back(Requests *requests, const json_t *request, bool allows, const json_t *texts)
{
    Answer *answer = g_new(Answer, 1);
    *answer = (Answer){g_strdup(json_get_string(request, "request_id")), allows,
                       json_to_bytes_list(texts)};
    g_queue_push_tail(&requests->answers, answer);
    flag_raise(requests->flag);
}

bool requests_add(Requests *requests, EventType type, const json_t *metadata)
{
    bool is_question = type == EVENT_INPUT_REQUESTED;
    size_t questions = json_array_size(json_object_get(metadata, "questions"));
    g_autoptr(json_t) request = json_deep_copy(metadata);
    if (!json_get_string(request, "request_id"))
        return false;
    json_object_set_new(request, "type", json_string(is_question ? "question" : "permission"));
    json_object_set_new(request, "answers", json_array());
    LOCKED(&requests->lock);
    if (json_array_size(requests->pending) < REQUESTS_MAX &&
        (!is_question || (questions && questions <= QUESTIONS_MAX)))
        return json_array_append(requests->pending, request) == 0;
    send_back(requests, request, false, json_object_get(request, "answers"));
    return false;
}

json_t *requests_list(Requests *requests)
{
    LOCKED(&requests->lock);
    return json_deep_copy(requests->pending);
}

/* Its place, or the end of the list. The lock must be held. */
static size_t find_request(const Requests *requests, const char *id)
{
    size_t at = 0;
    while (id && at < json_array_size(requests->pending) &&
           !json_has_string(json_array_get(requests->pending, at), "request_id", id))
        at++;
    return at;
}

bool requests_have(Requests *requests, const char *request_id)
{
    LOCKED(&requests->lock);
    return find_request(requests, request_id) < json_array_size(requests->pending);
}

/* A yes must stand alone, or "yes, but only in src" would allow more than it says. */
static bool read_permission(const char *text, json_t *answers, bool *ret_allows, GError **error)
{
    *ret_allows = g_regex_match_simple("^(y|yes|allow|ok)[.!]?$", text, G_REGEX_CASELESS, 0);
    g_autoptr(GRegex) denial =
        g_regex_new("^(?:n|no|deny)(?:[\\s,.:;!]+|$)", G_REGEX_CASELESS, 0, NULL);
    if (!*ret_allows && !g_regex_match(denial, text, 0, NULL))
        return fail(error, ERROR_INVALID,
                    "the agent asks for permission. Answer yes, no, or no with a reason after it");
    g_autofree char *reason = g_regex_replace_literal(denial, text, -1, 0, "", 0, NULL);
    if (!*ret_allows && *reason)
        json_array_append_new(answers, json_string(reason));
    return true;
}

/* A number stands for that option, unless it is an option itself. */
static bool read_choice(const char *text, const json_t *question, json_t *answers, GError **error)
{
    const json_t *options = json_object_get(question, "options");
    guint64 number = 0;
    if (json_array_size(options))
        g_ascii_string_to_unsigned(text, 10, 1, json_array_size(options), &number, NULL);
    const char *label =
        number ? json_get_string(json_array_get(options, number - 1), "label") : NULL;
    for (size_t i = 0; i < json_array_size(options); i++)
        if (json_has_string(json_array_get(options, i), "label", text))
            label = NULL;
    return *text ? json_array_append_new(answers, json_string(label ? label : text)) == 0
                 : fail(error, ERROR_INVALID, "the answer must say something");
}

json_t *requests_answer(Requests *requests, const char *request_id, const char *text,
                        GError **error)
{
    LOCKED(&requests->lock);
    size_t at = find_request(requests, request_id);
    const json_t *request = json_array_get(requests->pending, at);
    if (!request) {
        fail(error, ERROR_NOT_FOUND, "no such request awaits an answer");
        return NULL;
    }
    g_autofree char *said = g_strstrip(g_strdup(text));
    json_t *answers = json_object_get(request, "answers");
    const json_t *questions = json_object_get(request, "questions");
    bool is_question = json_has_string(request, "type", "question"), allows = true;
    if (is_question ? !read_choice(said, json_array_get(questions, json_array_size(answers)),
                                   answers, error)
                    : !read_permission(said, answers, &allows, error))
        return NULL;
    size_t remaining = is_question ? json_array_size(questions) - json_array_size(answers) : 0;
    json_t *outcome = json_pack(
        "{ss ss so si}", "request_id", json_get_string(request, "request_id"), "behavior",
        allows ? "allow" : "deny", "answers", json_deep_copy(answers), "remaining", (int)remaining);
    if (!remaining) {
        send_back(requests, request, allows, answers);
        json_array_remove(requests->pending, at);
    }
    return outcome;
}

const Answer *requests_take(Requests *requests)
{
    LOCKED(&requests->lock);
    answer_free(requests->taken);
    requests->taken = g_queue_pop_head(&requests->answers);
    if (!requests->taken)
        flag_lower(requests->flag);
    return requests->taken;
}

json_t *requests_withdraw(Requests *requests)
{
    LOCKED(&requests->lock);
    json_t *unanswered = requests->pending;
    requests->pending = json_array();
    return unanswered;
}
