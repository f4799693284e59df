/* Calls libpaddock as it is told, for library.py. A command is a line of words in hexadecimal, each
 * ending in a space. The answer is a line of JSON in which text is hexadecimal too.
 *
 * Its arguments give it the awkward habits that a host may have, and it dies of SIGPIPE. */
#include <errno.h>
#include <paddock.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS_MAX 64
#define THREADS 4

static FILE *in, *out;
static char *words[WORDS_MAX + 1];
static size_t sizes[WORDS_MAX];
static paddock_job *_Atomic interruptible;

static void *handle(int at)
{
    return (void *)strtoul(words[at], NULL, 10);
}

static const paddock_option *options_from(int at)
{
    static paddock_option options[WORDS_MAX];
    paddock_option *next = options;
    for (; words[at]; at += 2)
        *next++ = (paddock_option){words[at], strcmp(words[at + 1], "NULL") ? words[at + 1] : NULL};
    *next = (paddock_option){0};
    return options;
}

static void put_bytes(const char *name, const char *bytes, size_t size)
{
    fprintf(out, bytes ? "\"%s\": \"" : "\"%s\": null, ", name);
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%02x", (unsigned char)bytes[i]);
    fputs(bytes ? "\", " : "", out);
}

static void put_text(const char *name, const char *text)
{
    put_bytes(name, text, text ? strlen(text) : 0);
}

static void put_number(const char *name, double number)
{
    fprintf(out, "\"%s\": %.17g, ", name, number);
}

static void put_handle(const void *made)
{
    put_number("handle", (double)(size_t)made);
}

static void put_result(paddock_result *result)
{
    if (!result)
        return;
    put_bytes("text", paddock_result_text(result), paddock_result_size(result));
    put_bytes("stderr", paddock_result_stderr(result), paddock_result_stderr_size(result));
    put_number("exit_code", paddock_result_exit_code(result));
    put_text("draft", paddock_result_draft(result));
    put_text("check", paddock_result_check(result));
    put_number("cost", paddock_result_cost(result));
    put_text("json", paddock_result_json(result));
    put_number("file_count", (double)paddock_result_file_count(result));
    put_text("path", paddock_result_file_path(result, 0));
    put_text("status", paddock_result_file_status(result, 0));
    paddock_result_free(result);
}

static void put_event(const paddock_event *event)
{
    put_text("type", event ? paddock_event_type(event) : NULL);
    put_text("text", event ? paddock_event_text(event) : NULL);
    put_text("json", event ? paddock_event_json(event) : NULL);
}

/* Returns what the command has printed. */
static void *crowd_in(void *client)
{
    paddock_session *session = paddock_session_new(client, NULL, NULL);
    paddock_job *doomed = paddock_run(session, "sleep 600", NULL);
    paddock_result *result = paddock_wait(paddock_run(session, words[2], NULL), NULL);
    paddock_job_free(doomed);
    char *text = strdup(result ? paddock_result_text(result) : "failed");
    paddock_result_free(result);
    paddock_session_free(session);
    return text;
}

static void crowd(void)
{
    pthread_t threads[THREADS];
    char all[4096] = "";
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, crowd_in, handle(1));
    for (int i = 0; i < THREADS; i++) {
        void *text;
        pthread_join(threads[i], &text);
        strncat(all, text, sizeof all / THREADS - 1);
        free(text);
    }
    put_text("text", all);
}

/* The child frees what it has inherited, tries to use it, and then lingers with its descriptors. */
static void fork_child(void)
{
    int verdict[2];
    char was_refused = 0;
    pid_t pid = pipe(verdict) == 0 ? fork() : -1;
    if (pid == 0) {
        was_refused = !paddock_session_new(handle(1), NULL, NULL);
        paddock_client_free(handle(1));
        if (write(verdict[1], &was_refused, 1) == 1)
            sleep(600);
        _exit(0);
    }
    put_number("was_refused", read(verdict[0], &was_refused, 1) == 1 && was_refused);
    put_number("pid", pid);
    close(verdict[0]);
    close(verdict[1]);
}

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGUSR1)
        paddock_cancel(interruptible);
    while (number == SIGCHLD && waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

#define IS(name) (strcmp(words[0], name) == 0)

static paddock_job *start_job(void)
{
    void *on = handle(1);
    return IS("start")     ? paddock_start(on)
           : IS("send")    ? paddock_send(on, words[2])
           : IS("run")     ? paddock_run(on, words[2], options_from(3))
           : IS("read")    ? paddock_read(on, words[2])
           : IS("write")   ? paddock_write(on, words[2], words[3], sizes[3], options_from(4))
           : IS("diff")    ? paddock_diff(on)
           : IS("verify")  ? paddock_verify(on)
           : IS("push")    ? paddock_push(on, options_from(2))
           : IS("end")     ? paddock_end(on, options_from(2))
           : IS("end_all") ? paddock_end_all(on, options_from(2))
           : IS("request") ? paddock_request(on, words[2], words[3])
                           : NULL;
}

static void write_zeros(void)
{
    size_t size = (size_t)handle(3);
    char *zeros = calloc(size, 1);
    put_handle(paddock_write(handle(1), words[2], zeros, size, NULL));
    free(zeros);
}

static void obey(paddock_error **error)
{
    if (IS("open")) {
        put_handle(paddock_open(options_from(1), error));
    } else if (IS("client_new")) {
        put_handle(paddock_client_new(NULL));
    } else if (IS("session")) {
        put_handle(paddock_session_new(handle(1), options_from(2), error));
    } else if (IS("workspace")) {
        put_text("id", paddock_session_workspace_id(handle(1)));
        put_text("name", paddock_session_workspace_name(handle(1)));
    } else if (IS("call")) {
        char *json = paddock_call(handle(1), words[2], words[3], NULL, NULL, error);
        put_text("json", json);
        free(json);
    } else if (IS("wait")) {
        put_result(paddock_wait(handle(1), error));
    } else if (IS("next")) {
        put_event(paddock_next(handle(1)));
    } else if (IS("poll")) {
        put_number("ready", poll(&(struct pollfd){paddock_job_fd(handle(1)), POLLIN, 0}, 1, 0));
    } else if (IS("cancel")) {
        interruptible = handle(1);
        raise(SIGUSR1);
    } else if (IS("client_free")) {
        paddock_client_free(handle(1));
    } else if (IS("session_free")) {
        paddock_session_free(handle(1));
    } else if (IS("job_free")) {
        paddock_job_free(handle(1));
    } else if (IS("write_zeros")) {
        write_zeros();
    } else if (IS("crowd")) {
        crowd();
    } else if (IS("fork")) {
        fork_child();
    } else if (IS("move")) {
        put_number("failed", chdir(words[1]) || setenv(words[2], words[3], 1));
    } else {
        put_handle(start_job());
    }
}

static int nibble(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static void split(char *line)
{
    int count = 0;
    for (char *end; count < WORDS_MAX && (end = strchr(line, ' ')); line = end + 1) {
        size_t size = sizes[count] = (size_t)(end - line) / 2;
        for (size_t i = 0; i < size; i++)
            line[i] = (char)(nibble(line[2 * i]) << 4 | nibble(line[2 * i + 1]));
        line[size] = '\0';
        words[count++] = line;
    }
    words[count] = NULL;
}

static void take_habit(const char *habit)
{
    if (strcmp(habit, "ignores") == 0)
        signal(SIGCHLD, SIG_IGN);
    if (strcmp(habit, "reaps") == 0)
        signal(SIGCHLD, on_signal);
    if (strcmp(habit, "inherits") == 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (strcmp(habit, "closes") == 0) {
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
    }
}

int main(int argc, char **argv)
{
    in = fdopen(dup(STDIN_FILENO), "r");
    out = fdopen(dup(STDOUT_FILENO), "w");
    signal(SIGUSR1, on_signal);
    for (int i = 1; i < argc; i++)
        take_habit(argv[i]);
    char *line = NULL;
    for (size_t room; getline(&line, &room, in) > 0; fflush(out)) {
        paddock_error *error = NULL;
        split(line);
        fputs("{", out);
        obey(&error);
        put_text("message", error ? paddock_error_message(error) : NULL);
        put_text("code", error ? paddock_error_code(error) : NULL);
        fputs("\"\": 0}\n", out);
        paddock_error_free(error);
    }
    free(line);
    return 0;
}
