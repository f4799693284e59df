/* Usage: ci REMOTE BRANCH CHECK TASK
 * Has an agent fix a branch, and pushes only if CHECK then passes in a clean sandbox. It leaves
 * nothing on this machine. With PADDOCK_URL and PADDOCK_TOKEN it uses that server. */
#include <paddock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void complain(const char *step, paddock_error *error)
{
    fprintf(stderr, "%s: %s\n", step, paddock_error_message(error));
    paddock_error_free(error);
}

/* Returns NULL, having said why, if the job fails. */
static paddock_result *await(const char *step, paddock_job *job)
{
    paddock_error *error;
    paddock_result *result = paddock_wait(job, &error);
    if (!result)
        complain(step, error);
    return result;
}

static int fix(paddock_session *session, const char *task)
{
    paddock_result *reply = await("fix", paddock_send(session, task));
    paddock_result *proof = reply ? await("verify", paddock_verify(session)) : NULL;
    int passed = proof && strcmp(paddock_result_check(proof), "passed") == 0;
    if (proof)
        printf("%s\ncheck: %s, cost: $%.4f\n", paddock_result_text(reply),
               paddock_result_check(proof), paddock_result_cost(reply));

    paddock_option commit[] = {{PADDOCK_MESSAGE, task}, {0}};
    paddock_result *push = passed ? await("push", paddock_push(session, commit)) : NULL;
    for (size_t i = 0; push && i < paddock_result_file_count(reply); i++)
        printf("pushed: %s\n", paddock_result_file_path(reply, i));
    int failed = !push;
    paddock_result_free(push);
    paddock_result_free(proof);
    paddock_result_free(reply);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: ci REMOTE BRANCH CHECK TASK\n", stderr);
        return 2;
    }
    const char *server = getenv("PADDOCK_URL");
    paddock_option options[] = {{PADDOCK_ENGINE, server ? NULL : "temporary"},
                                {PADDOCK_BASE_URL, server},
                                {PADDOCK_REMOTE, argv[1]},
                                {PADDOCK_BRANCH, argv[2]},
                                {PADDOCK_GIT_TOKEN, getenv("GIT_TOKEN")},
                                {PADDOCK_CHECK, argv[3]},
                                {PADDOCK_BUDGET, "5"},
                                {PADDOCK_TIMEOUT, "1200"},
                                {0}};
    paddock_error *error;
    paddock_client *client = paddock_open(options, &error);
    paddock_session *session = client ? paddock_session_new(client, NULL, &error) : NULL;
    int failed = 1;
    if (session) {
        failed = fix(session, argv[4]);
        paddock_option discard[] = {{PADDOCK_DISCARD, "yes"}, {0}};
        paddock_result_free(await("end", paddock_end(session, discard)));
    } else {
        complain("open", error);
    }
    paddock_session_free(session);
    paddock_client_free(client);
    return failed;
}
