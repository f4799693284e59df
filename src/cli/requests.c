#include "cli/requests.h"

/* Nothing is cut, since what is cut off is what would be allowed unseen. */
static void print_permission(const json_t *request)
{
    const json_t *input = json_object_get(request, "tool_input");
    print_line(stdout, YELLOW, "The agent asks to use %s:", field(request, "tool_name"));
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)input, name, value) {
        g_autofree char *line = json_is_string(value) ? NULL : json_to_line(value);
        g_autoptr(GString) text = g_string_new(line ? line : json_string_value(value));
        g_string_replace(text, "\n", "\n      ", 0);
        print_styled(stdout, DIM, "  %s: ", name);
        print_text(stdout, text->str);
        putchar('\n');
    }
    if (!json_object_size(input))
        print_line(stdout, PLAIN, "  %s", field(request, "summary"));
}

void print_request(const json_t *request, size_t answered)
{
    const json_t *question = json_array_get(json_object_get(request, "questions"), answered);
    if (!question) {
        print_permission(request);
        return;
    }
    print_styled(stdout, YELLOW,
                 "%s asks: ", json_get_string(request, "asked_by") ? "Paddock" : "The agent");
    print_text(stdout, field(question, "question"));
    putchar('\n');
    const json_t *options = json_object_get(question, "options");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const json_t *option = json_array_get(options, i);
        print_styled(stdout, PLAIN, "  %zu. %s", i + 1, field(option, "label"));
        print_line(stdout, DIM, "%s%s", *field(option, "description") ? "  " : "",
                   field(option, "description"));
    }
}

void print_waiting(const json_t *status)
{
    const json_t *waiting = json_object_get(status, "waiting");
    for (size_t i = 0; i < json_array_size(waiting); i++) {
        const json_t *request = json_array_get(waiting, i);
        if (json_has_string(request, "type", "extension")) {
            print_line(stdout, YELLOW, "%s", field(request, "text"));
            continue;
        }
        if (json_array_size(json_object_get(status, "sessions")) > 1)
            printf("Session %.8s: ", field(request, "session_id"));
        print_request(request, json_array_size(json_object_get(request, "answers")));
    }
}
