#include "harness/agent.h"

#include <signal.h>
#include <string.h>

#include "base/excerpt.h"
#include "base/string_sets.h"
#include "harness/lines.h"
#include "wire/scope.h"

/* An interrupt is lost if it overtakes its prompt, so it is repeated until it takes effect. */
#define INTERRUPT_EVERY_MS 250
#define INTERRUPT_GRACE_MS 5000
#define EXIT_GRACE_MS 2000

struct Agent {
    const Harness *harness;
    void *state;
    char *model, *session_id;
    unsigned vendors;
    bool asks;
    Process *process;
    Lines lines;
    GString *unsent; /* A turn can end in the middle of a line. */
    Excerpt errors;
};

Agent *agent_start(Sandbox *sandbox, const Harness *harness, const AgentOptions *options,
                   char **environment, GError **error)
{
    g_auto(GStrv) variables = g_strdupv(environment);
    g_auto(GStrv) argv = harness->command(harness, options, &variables);
    ProcessSpec spec = {.folder = options->folder,
                        .argv = (const char *const *)argv,
                        .environment = (const char *const *)variables};
    Process *process = process_start(sandbox, &spec, error);
    if (!process)
        return NULL;
    Agent *agent = g_new0(Agent, 1);
    agent->harness = harness;
    agent->state = harness->open(harness, options);
    agent->vendors = options->vendors;
    agent->asks = options->asks;
    agent->model = g_strdup(options->model);
    agent->session_id = g_strdup(options->session_id);
    agent->process = process;
    lines_init(&agent->lines);
    agent->unsent = g_string_new(NULL);
    return agent;
}

void agent_free(Agent *agent)
{
    if (!agent)
        return;
    agent->harness->close(agent->state);
    process_free(agent->process);
    lines_clear(&agent->lines);
    g_string_free(agent->unsent, TRUE);
    g_free(agent->model);
    g_free(agent->session_id);
    g_free(agent);
}

bool agent_is_ready_for(const Agent *agent, const AgentOptions *options)
{
    return !flag_is_raised(agent->process->control) && agent->asks == options->asks &&
           agent->vendors == options->vendors && g_strcmp0(agent->model, options->model) == 0;
}

const char *agent_session_id(const Agent *agent)
{
    return agent->session_id;
}

typedef struct {
    Agent *agent;
    const AgentTurn *turn;
    Exchange exchange;
    guint64 received, emitted; /* In bytes. A short line can make a long event. */
    size_t backlog_max;        /* Of what it has yet to read. */
    gint64 last_heard;
    gint64 stop_asked, next_interrupt; /* 0 until a stop is asked for. */
} Conversation;

static void send_some(Conversation *talk)
{
    GString *pending = talk->exchange.to_agent;
    ssize_t put = write(talk->agent->process->input, pending->str, pending->len);
    /* If it has stopped reading, its output is about to tell us why. */
    if (put > 0 || errno != EAGAIN)
        g_string_erase(pending, 0, put > 0 ? put : -1);
}

static void receive_some(Conversation *talk, int *fd)
{
    Agent *agent = talk->agent;
    char chunk[64 << 10];
    ssize_t got = read(*fd, chunk, sizeof chunk);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(fd);
    if (got <= 0)
        return;
    talk->received += (guint64)got;
    if (fd == &agent->process->errors) {
        excerpt_add(&agent->errors, chunk, (size_t)got);
    } else {
        talk->last_heard = now_ms();
        lines_feed(&agent->lines, chunk, (size_t)got);
    }
}

/* Less its colours, which would be spelled out. */
static char *last_words(const Agent *agent)
{
    g_autofree char *text = excerpt_text(&agent->errors);
    g_autoptr(GRegex) colour = g_regex_new("\033\\[[0-9;]*m", G_REGEX_RAW, 0, NULL);
    return g_strstrip(g_regex_replace_literal(colour, text, -1, 0, "", 0, NULL));
}

static bool explain_exit(Agent *agent, GError **error)
{
    Wait wait = wait_for(EXIT_GRACE_MS, -1);
    char chunk[4096];
    for (ssize_t got; agent->process->errors >= 0 &&
                      (got = io_read(agent->process->errors, chunk, sizeof chunk, &wait)) > 0;)
        excerpt_add(&agent->errors, chunk, (size_t)got);
    int status;
    g_autoptr(GError) cause = NULL;
    if (!process_wait(agent->process, &wait, &status, &cause))
        return fail(error, ERROR_FAILED,
                    error_is(cause, ERROR_TIMED_OUT) ? "%s closed its output, and was ended"
                                                     : "%s ended together with its sandbox",
                    agent->harness->title);
    g_autofree char *said = last_words(agent);
    return fail(error, ERROR_FAILED, "%s ended with status %d%s%s", agent->harness->title, status,
                *said ? ": " : "", said);
}

static bool check_limits(Conversation *talk, GError **error)
{
    const AgentTurn *turn = talk->turn;
    const char *title = talk->agent->harness->title;
    gint64 now = now_ms();
    if (talk->agent->process->output < 0)
        return explain_exit(talk->agent, error);
    if (talk->stop_asked && now >= talk->stop_asked + INTERRUPT_GRACE_MS)
        return fail(error, ERROR_CANCELLED, "%s did not stop when asked, and was ended", title);
    if (now >= talk->last_heard + turn->silence_ms && turn->is_waiting(turn->data))
        talk->last_heard = now;
    if (now >= talk->last_heard + turn->silence_ms)
        return fail(error, ERROR_TIMED_OUT,
                    "%s said nothing for %ld seconds, and was ended. The limit is "
                    "`silence` under [agent] in " SETTINGS_FILE,
                    title, turn->silence_ms / 1000);
    if (MAX(talk->received, talk->emitted) > AGENT_OUTPUT_MAX ||
        talk->exchange.to_agent->len > talk->backlog_max)
        return fail(error, ERROR_FAILED, "%s printed more than one turn may, and was ended", title);
    return true;
}

static void pass_answers(Conversation *talk)
{
    const AgentTurn *turn = talk->turn;
    for (const Answer *answer; (answer = turn->take_answer(turn->data));)
        talk->agent->harness->answer(talk->agent->state, answer, &talk->exchange);
    talk->last_heard = now_ms();
}

static void step(Conversation *talk)
{
    const AgentTurn *turn = talk->turn;
    Process *process = talk->agent->process;
    struct pollfd fds[] = {
        {talk->exchange.to_agent->len ? process->input : -1, POLLOUT, 0},
        {process->output, POLLIN, 0},
        {process->errors, POLLIN, 0},
        {talk->stop_asked ? -1 : turn->stop_flag, POLLIN, 0},
        {turn->answer_flag, POLLIN, 0},
    };
    Wait wait = {talk->stop_asked ? talk->next_interrupt : talk->last_heard + turn->silence_ms, -1};
    io_poll(fds, COUNT(fds), &wait);
    if (fds[0].revents)
        send_some(talk);
    if (fds[1].revents)
        receive_some(talk, &process->output);
    if (fds[2].revents)
        receive_some(talk, &process->errors);
    if (fds[3].revents)
        talk->stop_asked = now_ms();
    if (fds[4].revents)
        pass_answers(talk);
    if (talk->stop_asked && now_ms() >= talk->next_interrupt) {
        talk->agent->harness->interrupt(talk->agent->state, &talk->exchange);
        talk->next_interrupt = now_ms() + INTERRUPT_EVERY_MS;
    }
}

/* Its files are about to be kept, so it must be gone first. SIGTERM lets it end its commands. */
static void end_process(Process *process)
{
    for (const int *number = (const int[]){SIGTERM, SIGKILL, 0}; *number; number++) {
        Wait wait = wait_for(EXIT_GRACE_MS, -1);
        process_signal(process, *number);
        io_wait(process->control, POLLIN, &wait);
    }
}

static void emit(void *data, EventType type, json_t *message)
{
    Conversation *talk = data;
    if (!json_object_get(message, "metadata"))
        json_object_set_new(message, "metadata", json_object());
    json_object_set_new(json_object_get(message, "metadata"), "_agent_session_id",
                        json_string(talk->exchange.session_id));
    talk->emitted += json_dumpb(message, NULL, 0, JSON_COMPACT);
    talk->turn->emit(talk->turn->data, type, message);
}

json_t *agent_run_turn(Agent *agent, const AgentTurn *turn, GError **error)
{
    Conversation talk = {agent, turn, {emit, &talk, agent->unsent}, .last_heard = now_ms()};
    g_strlcpy(talk.exchange.session_id, agent->session_id, sizeof talk.exchange.session_id);
    agent->errors.total = 0; /* What it said in turns that it survived explains no death. */
    talk.backlog_max = agent->unsent->len + 2 * AGENT_LINE_MAX;
    for (size_t i = 0; i < turn->prompt.attachment_count; i++)
        if (turn->prompt.attachments[i].base64)
            talk.backlog_max += strlen(turn->prompt.attachments[i].base64);
    agent->harness->prompt(agent->state, &turn->prompt, &talk.exchange);
    while (!talk.exchange.ending) {
        g_autoptr(json_t) line = lines_next(&agent->lines);
        if (line) {
            agent->harness->receive(agent->state, line, &talk.exchange);
        } else if (check_limits(&talk, error)) {
            step(&talk);
        } else {
            end_process(agent->process);
            break;
        }
    }
    string_replace(&agent->session_id, talk.exchange.session_id);
    return talk.exchange.ending;
}
