/* libpaddock: coding agents and commands in sandboxes, from a program. docs/library.md is the
 * guide.
 *
 * A client holds settings. A session is one conversation in a workspace. Whatever can take time
 * returns a job at once, which is under way on a thread of the library's and ends in a result:
 *
 *     paddock_result *reply = paddock_wait(paddock_send(session, "Fix the test"), &error);
 *
 * Ownership. Arguments are copied. A const pointer that is returned belongs to the object that it
 * was read from, and lasts as long as that does. Any other is the caller's, and the comment says
 * how to free it. Objects may be freed in any order, and freeing NULL does nothing.
 *
 * Errors. A function that fails returns NULL and sets `*error`, unless `error` is NULL. Starting a
 * job never fails: paddock_wait() reports what was wrong.
 *
 * Every function is safe from several threads, though one job has one reader. None installs a
 * signal handler or raises SIGPIPE. A forked child must open a client of its own, and there freeing
 * what it has inherited does nothing. Text is UTF-8. As in GLib, running out of memory or of
 * threads aborts. */
#ifndef PADDOCK_H
#define PADDOCK_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct paddock_client paddock_client;
typedef struct paddock_session paddock_session;
typedef struct paddock_job paddock_job;
typedef struct paddock_event paddock_event;
typedef struct paddock_result paddock_result;
typedef struct paddock_error paddock_error;

/* A static string: "MAJOR.MINOR.PATCH". */
const char *paddock_version(void);

/* Options */

/* A list of these ends in {0}, and may be NULL. One whose value is NULL is passed over, so the
 * result of getenv() will do. Numbers are written in decimal, and switches as "yes" or "no". */
typedef struct {
    const char *name, *value;
} paddock_option;

/* Which engine. For paddock_open() alone. */
#define PADDOCK_ENGINE "engine"               /* "shared" (the default), "private" or "temporary" */
#define PADDOCK_STATE_FOLDER "state_folder"   /* Of a shared or a private engine */
#define PADDOCK_BASE_URL "base_url"           /* A server, for "shared" alone */
#define PADDOCK_API_KEY "api_key"             /* That server's token */
#define PADDOCK_MAX_SANDBOXES "max_sandboxes" /* At once; the rest queue */
#define PADDOCK_MODE "mode" /* "new": a workspace for each session (the default); or "shared" */

/* For paddock_open(), and for paddock_session_new() to override or add to. Those with a star may
 * be given several times. */
#define PADDOCK_PROVIDER "provider"
#define PADDOCK_PROVIDER_KEY "provider_key" /* With the provider "e2b" or "daytona" */
#define PADDOCK_IMAGE "image"
#define PADDOCK_HARNESS "harness"
#define PADDOCK_MODEL "model"
#define PADDOCK_SECRET "secret" /* * NAME=VALUE. A model's key stays outside; the rest go in */
#define PADDOCK_SYSTEM_PROMPT "system_prompt"
#define PADDOCK_NAME "name"     /* The workspace's */
#define PADDOCK_REMOTE "remote" /* A git URL or a folder; by default, the current folder */
#define PADDOCK_EMPTY "empty"   /* A switch: start with no files instead */
#define PADDOCK_BRANCH "branch"
#define PADDOCK_BASE_BRANCH "base_branch"
#define PADDOCK_DEPTH "depth"
#define PADDOCK_GIT_TOKEN "git_token"
#define PADDOCK_FOLDER_NAME "folder_name"   /* The project is then at /workspace/NAME */
#define PADDOCK_MOUNT "mount"               /* * PATH:DEST[:rw] */
#define PADDOCK_ALLOW "allow"               /* * HOST[:PORT] */
#define PADDOCK_POLICY "policy"             /* The security policy, as JSON */
#define PADDOCK_SETUP "setup"               /* * A shell script, run before anything else */
#define PADDOCK_CHECK "check"               /* * A shell command that proves a draft */
#define PADDOCK_PUSH_ON_EXIT "push_on_exit" /* A switch */
#define PADDOCK_BUDGET "budget"             /* Dollars of model calls, for each workspace */
#define PADDOCK_TIMEOUT "timeout" /* Seconds for a message or a command; also for paddock_run() */

/* For paddock_session_new() alone. */
#define PADDOCK_WORKSPACE "workspace" /* Go on with the latest conversation of this one */

/* For paddock_run() and paddock_write(). */
#define PADDOCK_KEEP "keep" /* A switch: what it changes joins the draft */

/* For paddock_push(). */
#define PADDOCK_MESSAGE "message"
#define PADDOCK_PULL_REQUEST "pull_request" /* A switch */
#define PADDOCK_UNCHECKED "unchecked"       /* A switch: push without a passed check */

/* For paddock_end() and paddock_end_all(). */
#define PADDOCK_DISCARD "discard" /* A switch: push nothing, and remove the draft too */

/* Clients and sessions */

/* Checks the options, and notes the current folder and the environment. It starts nothing. Free the
 * client with paddock_client_free(). */
paddock_client *paddock_open(const paddock_option *options, paddock_error **error);

/* It ends no session: paddock_end_all() does. A private or temporary engine has ended by the time
 * that the client, its sessions and their jobs have all been freed. */
void paddock_client_free(paddock_client *client);

/* Its workspace is made by its first job. Free the session with paddock_session_free(). */
paddock_session *paddock_session_new(paddock_client *client, const paddock_option *options,
                                     paddock_error **error);
void paddock_session_free(paddock_session *session);

/* The workspace's id and name, or NULL until it has been made. */
const char *paddock_session_workspace_id(const paddock_session *session);
const char *paddock_session_workspace_name(const paddock_session *session);

/* Starting jobs. Free each with paddock_wait() or paddock_job_free(). A session's messages, checks
 * and pushes run one by one, in order. Its other jobs run at once, beside those. A result holds
 * 64 MiB at most, and beyond that the job fails as "TOO_LARGE". */

/* Makes the workspace and runs its setup now. Any other job does so first if need be. */
paddock_job *paddock_start(paddock_session *session);

/* One turn, with its check and any repairs. It fails if the turn did, but not if the check did. */
paddock_job *paddock_send(paddock_session *session, const char *message);

/* A shell command, with no input. It does not fail for the command's exit status. */
paddock_job *paddock_run(paddock_session *session, const char *command,
                         const paddock_option *options);

/* A relative path counts from where commands start. A file that is written has 10 MiB at most. */
paddock_job *paddock_read(paddock_session *session, const char *path);
paddock_job *paddock_write(paddock_session *session, const char *path, const void *bytes,
                           size_t size, const paddock_option *options);

paddock_job *paddock_diff(paddock_session *session);
paddock_job *paddock_verify(paddock_session *session);
paddock_job *paddock_push(paddock_session *session, const paddock_option *options);

/* Cancels the session's jobs and, unless another session shares it, ends its workspace. One with a
 * draft that was neither pushed nor applied stays, for PADDOCK_WORKSPACE or the command line, as
 * long as the engine's state does; the result's text then says so. If this fails, as a push on exit
 * can, the session goes on. A workspace that the session named and never got to use is left alone.
 */
paddock_job *paddock_end(paddock_session *session, const paddock_option *options);
/* The same for every session that has not ended, freed or not. */
paddock_job *paddock_end_all(paddock_client *client, const paddock_option *options);

/* Any operation of docs/operations.md that has no streams. `params` is a JSON object, or NULL. */
paddock_job *paddock_request(paddock_client *client, const char *operation, const char *params);

/* Following jobs */

/* Waits for the job's next event, which lasts until the next call on this job. NULL once the job
 * has ended. With 4 MiB of events unread a job waits for its reader. If that could hold up a queued
 * job, it drops its oldest events instead and says so in one. Its result loses nothing. */
const paddock_event *paddock_next(paddock_job *job);

/* Waits for the end, passing over any events, and frees the job. Free the result with
 * paddock_result_free(). */
paddock_result *paddock_wait(paddock_job *job, paddock_error **error);

/* Is readable whenever paddock_next() would not wait; after that has returned NULL, neither would
 * paddock_wait(). It belongs to the job: only poll it. -1, with errno, if none could be made. */
int paddock_job_fd(const paddock_job *job);

/* Returns at once, and may be called from a signal handler. A turn stops and keeps its work so
 * far, a command is killed, and the job fails as "CANCELLED" unless its work was done by then.
 * The job must not have been freed: a reader that others may cancel calls paddock_next() to the
 * end, and paddock_wait() once they no longer can. */
void paddock_cancel(paddock_job *job);

/* Cancels the job, and waits for it to end. */
void paddock_job_free(paddock_job *job);

/* Events. docs/events.md describes them. */

/* Such as "item.delta". */
const char *paddock_event_type(const paddock_event *event);
/* What it adds to the agent's reply: "" for reasoning, tool calls and all else. */
const char *paddock_event_text(const paddock_event *event);
const char *paddock_event_json(const paddock_event *event);

/* Results. What a job does not have is NULL or 0. */

/* A reply's text, a command's stdout, a file's bytes or a patch. A NUL follows it, which the size
 * does not count. */
const char *paddock_result_text(const paddock_result *result);
size_t paddock_result_size(const paddock_result *result);

const char *paddock_result_stderr(const paddock_result *result);
size_t paddock_result_stderr_size(const paddock_result *result);
/* 124 is a time-out, 126 and 127 are as in a shell, and 128+N is signal N. */
int paddock_result_exit_code(const paddock_result *result);

/* The draft: its git tree, and the files in which it differs from the base. Beyond the count,
 * NULL. A status is "added", "modified", "deleted" or "renamed". */
const char *paddock_result_draft(const paddock_result *result);
size_t paddock_result_file_count(const paddock_result *result);
const char *paddock_result_file_path(const paddock_result *result, size_t index);
const char *paddock_result_file_status(const paddock_result *result, size_t index);

/* Of that draft: "passed", "failed", "inconclusive" or "stale"; NULL if it was never checked. */
const char *paddock_result_check(const paddock_result *result);
/* Dollars of this message's model calls, repairs included. */
double paddock_result_cost(const paddock_result *result);

/* The result of the operation behind the job, as docs/operations.md has it. */
const char *paddock_result_json(const paddock_result *result);
void paddock_result_free(paddock_result *result);

/* Errors */

/* The code is a word such as "NOT_FOUND". docs/api.md lists them. */
const char *paddock_error_code(const paddock_error *error);
const char *paddock_error_message(const paddock_error *error);
void paddock_error_free(paddock_error *error);

/* Short forms */

/* paddock_open() with PADDOCK_STATE_FOLDER alone, which may be NULL. It cannot fail, and its
 * paddock_call() goes by the current folder and the environment as they are at that call. */
paddock_client *paddock_client_new(const char *state_folder);

/* Gets each event as JSON, which is valid until it returns. Returning non-zero ends the call, but
 * not a turn that the call began. */
typedef int paddock_event_handler(const char *event, void *data);

/* paddock_request() on the caller's thread. `on_event` may be NULL. Free the JSON with free(). */
char *paddock_call(paddock_client *client, const char *operation, const char *params,
                   paddock_event_handler *on_event, void *data, paddock_error **error);

#ifdef __cplusplus
}
#endif

#endif
