/* Usage: parallel REMOTE BRANCH TASK [BRANCH TASK]...
 * Gives each branch its own agent and sandbox, two at a time, and pushes what they made. */
#include <paddock.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *branch;
    paddock_session *session;
    paddock_job *job;
} Task;

static int complain(const char *about, paddock_error *error)
{
    fprintf(stderr, "%s: %s\n", about, paddock_error_message(error));
    paddock_error_free(error);
    return 1;
}

static int begin(Task *task, paddock_client *client, const char *branch, const char *message)
{
    paddock_error *error;
    task->branch = branch;
    task->session =
        paddock_session_new(client, (paddock_option[]){{PADDOCK_BRANCH, branch}, {0}}, &error);
    if (!task->session)
        return complain(branch, error);
    task->job = paddock_send(task->session, message);
    return 0;
}

static int finish(const Task *task)
{
    paddock_error *error;
    paddock_result *reply = paddock_wait(task->job, &error);
    paddock_result *push = reply ? paddock_wait(paddock_push(task->session, NULL), &error) : NULL;
    int failed = push ? 0 : complain(task->branch, error);
    if (push)
        printf("%s: %s\n", task->branch, paddock_result_text(reply));
    paddock_result_free(push);
    paddock_result_free(reply);
    paddock_session_free(task->session);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2) {
        fputs("usage: parallel REMOTE BRANCH TASK [BRANCH TASK]...\n", stderr);
        return 2;
    }
    paddock_error *error;
    paddock_option options[] = {{PADDOCK_REMOTE, argv[1]},
                                {PADDOCK_GIT_TOKEN, getenv("GIT_TOKEN")},
                                {PADDOCK_MAX_SANDBOXES, "2"},
                                {0}};
    paddock_client *client = paddock_open(options, &error);
    if (!client)
        return complain("paddock", error);

    /* Starting a job does not wait for it, so all of them are under way or queued at once. */
    int count = argc / 2 - 1, failed = 0;
    Task *tasks = calloc((size_t)count, sizeof *tasks);
    if (!tasks)
        abort();
    for (int i = 0; i < count; i++)
        failed |= begin(&tasks[i], client, argv[2 + 2 * i], argv[3 + 2 * i]);
    for (int i = 0; i < count; i++)
        failed |= tasks[i].job && finish(&tasks[i]);
    free(tasks);

    /* A draft that could not be pushed stays, and the text names its workspace. */
    paddock_result *ended = paddock_wait(paddock_end_all(client, NULL), &error);
    if (!ended)
        failed = complain("paddock", error);
    else if (paddock_result_text(ended))
        fputs(paddock_result_text(ended), stderr);
    paddock_result_free(ended);
    paddock_client_free(client);
    return failed;
}
