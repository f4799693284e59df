#include "gateway/call.h"

#include <netinet/in.h>

#include "unit.h"

typedef struct {
    int listener;
    const char *answer;
    char request[4096];
} Server;

static void serve(void *data)
{
    Server *server = data;
    auto_close int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    size_t size = 0;
    for (ssize_t got = 1; got > 0 && !g_str_has_suffix(server->request, "}"); size += (size_t)got)
        got = read(fd, server->request + size, sizeof server->request - 1 - size);
    g_autofree char *answer = g_strconcat("HTTP/1.0 ", server->answer, NULL);
    io_write(fd, g_strdelimit(answer, "'", '"'), strlen(answer), &wait_forever);
}

/* Returns the answer, or the error's message. `variable` is given the server's address. */
static char *ask(Grant *grant, const char *variable, Server *server)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    auto_close int listener = server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert_no_errno(bind(listener, (void *)&address, sizeof address));
    g_assert_no_errno(listen(listener, 1));
    g_assert_no_errno(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}));
    g_autofree char *url =
        g_strdup_printf("%s=http://127.0.0.1:%u", variable, ntohs(address.sin_port));
    g_autoptr(Settings) settings = settings_parse("", 0, NULL);
    g_autoptr(GError) error = NULL;
    Workers workers = {0};
    grant_borrow_keys(grant, STRV(url), (const Loan[VENDORS]){0}, settings);
    if (server->answer)
        workers_start(&workers, serve, server);
    char *text = model_ask(grant, settings, NULL, "Be brief.", "Why?", &wait_forever, &error);
    workers_wait(&workers);
    return text ? text : g_strdup(error->message);
}

TEST(a_question_is_asked_once_and_metered)
{
    static const struct {
        const char *variable, *answer, *sent, *expected;
    } cases[] = {
        {"ANTHROPIC_BASE_URL",
         "200 OK\r\n\r\n{'content': [{'thinking': 'hm'}, {'text': 'So.'}], 'usage': "
         "{'input_tokens': 1000}}",
         "\"system\":\"Be brief.\"", "So."},
        {"OPENAI_BASE_URL",
         "200 OK\r\n\r\n{'choices': [{'message': {'content': '<think>hm</think> So.'}}]}",
         "max_completion_tokens", "So."},
        {"OPENAI_BASE_URL", "503 No\r\n\r\n{'error': 'Busy'}", "POST /chat/completions",
         "gpt-6-sol at *503: Busy"},
        {"OPENAI_BASE_URL", "200 OK\r\n\r\n<html>", "Why?", "*no answer that can be read"},
        {"OPENAI_BASE_URL", NULL, "", "the budget of *"},
    };
    g_autoptr(Scratch) folder = unit_folder();
    g_autofree char *path = g_build_filename(folder->path, "db", NULL);
    g_autoptr(Store) store = must(store_open(path, NULL));
    g_autofree char *team = NULL, *person = NULL;
    g_assert_true(store_local_owner(store, &team, &person, NULL));
    g_autoptr(Bank) bank = must(bank_open(store, NULL));
    g_autoptr(Settings) settings = settings_parse("", 0, NULL);
    g_autoptr(Hold) hold =
        hold_new(bank, &(Spender){team, person}, &settings->credits, &(Cover){0});
    g_autoptr(Gate) gate = gate_new(hold, NULL, settings);
    for (size_t i = 0; i < COUNT(cases); i++) {
        Server server = {.answer = cases[i].answer};
        purse_set_budget(bank, gate->purse, server.answer ? UNBOUNDED : 2000);
        g_autofree char *text = ask(gate_grant(gate, "session"), cases[i].variable, &server);
        if (!g_pattern_match_simple(cases[i].expected, text))
            g_error("case %zu gave \"%s\"", i, text);
        assert_contains(server.request, cases[i].sent);
    }
}
