/* Sends one message about the project in the current folder, and prints the reply as it comes. */
#include <paddock.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    paddock_error *error = NULL;
    paddock_client *client = paddock_open(NULL, &error);
    paddock_session *session = client ? paddock_session_new(client, NULL, &error) : NULL;
    if (session) {
        paddock_job *job = paddock_send(session, argc > 1 ? argv[1] : "Describe this project");
        for (const paddock_event *event; (event = paddock_next(job)); fflush(stdout))
            fputs(paddock_event_text(event), stdout);
        paddock_result *reply = paddock_wait(job, &error);
        if (reply)
            printf("\n%s: %zu changed, $%.4f\n", paddock_session_workspace_name(session),
                   paddock_result_file_count(reply), paddock_result_cost(reply));
        paddock_result_free(reply);
        paddock_result_free(paddock_wait(paddock_end(session, NULL), NULL)); /* Keeps a draft. */
    }
    int failed = error && fprintf(stderr, "%s\n", paddock_error_message(error));
    paddock_error_free(error);
    paddock_session_free(session);
    paddock_client_free(client);
    return failed;
}
