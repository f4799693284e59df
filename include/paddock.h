/* libpaddock: call Paddock's engine from a program. docs/operations.md lists what can be called.
 *
 * Every function is safe from several threads, and none installs a signal handler. As in GLib,
 * running out of memory aborts. */
#ifndef PADDOCK_H
#define PADDOCK_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct paddock_client paddock_client;
typedef struct paddock_error paddock_error;

/* A static string, such as "0.1.0". */
const char *paddock_version(void);

/* `state_folder` may be NULL for the user's own. The engine is started by the first call that
 * needs it. With PADDOCK_URL, or after `paddock login`, calls go to that server instead.
 * Free the client with paddock_client_free(). */
paddock_client *paddock_client_new(const char *state_folder);
void paddock_client_free(paddock_client *client);

/* Gets each event as JSON, which is valid until it returns. Returning non-zero ends the call, but
 * not a turn that the call began. */
typedef int paddock_event_handler(const char *event, void *data);

/* Runs one operation that has no streams. `params` is a JSON object; it, `on_event` and `error`
 * may be NULL. Returns the result as JSON, which the caller frees with free(). On failure it
 * returns NULL and sets `*error`, which the caller frees with paddock_error_free(). */
char *paddock_call(paddock_client *client, const char *operation, const char *params,
                   paddock_event_handler *on_event, void *data, paddock_error **error);

/* Both strings belong to the error. The code is a word such as "NOT_FOUND". */
const char *paddock_error_code(const paddock_error *error);
const char *paddock_error_message(const paddock_error *error);
void paddock_error_free(paddock_error *error);

#ifdef __cplusplus
}
#endif

#endif
