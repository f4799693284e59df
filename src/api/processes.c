#include <signal.h>

#include "api/handlers.h"
#include "engine/attachments.h"
#include "engine/lasting.h"
#include "engine/spending.h"
#include "sandbox/entries.h"

#define WORDS_MAX ((size_t)256 << 10)
#define WORD_OVERHEAD 64

static size_t weight_of(char **words)
{
    size_t weight = 0;
    for (char **word = words; *word; word++)
        weight += strlen(*word) + WORD_OVERHEAD;
    return weight;
}

/* The engine holds these for as long as it runs, and copies them for each listing. */
static bool check_weight(char **argv, char **variables, GError **error)
{
    size_t own = weight_of(argv), others = variables ? weight_of(variables) : 0;
    return own + others <= WORDS_MAX ||
           fail(error, ERROR_INVALID,
                "\"%s\" is too long. A process's arguments and variables can have %zu KiB in all",
                own >= others ? "argv" : "env", WORDS_MAX >> 10);
}

/* The guest would make a folder that is missing, and a misspelt one should not pass unseen. */
static bool check_folder(const Call *call, const Lease *lease, const char *folder, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) found =
        entry_describe(lease->box->sandbox, folder, 0, &call->caller->wait, &cause);
    const json_t *entry = json_object_get(found, "entry");
    if (!found && !error_is(cause, ERROR_NOT_FOUND) && !error_is(cause, ERROR_INVALID))
        return fail_with(error, &cause);
    return json_has_string(entry, "type", "folder") ||
           json_has_string(entry, "target_type", "folder") ||
           fail(error, ERROR_INVALID, "\"cwd\" must be a folder, and there is none at %s", folder);
}

/* The lease ends here, so that the workspace can be paused while the process is followed. */
static Feed *start(const Call *call, const LastingSpec *spec, Follower **ret_follower,
                   GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(Lease) lease =
        spending_admit(workspace, call->caller, error)
            ? workspace_lease(workspace, call->caller, spec->command.argv[0], error)
            : NULL;
    return lease && (!json_get_string(call->params, "cwd") ||
                     check_folder(call, lease, spec->folder, error))
               ? lasting_start(lease, call->caller, spec, ret_follower, error)
               : NULL;
}

json_t *handle_process_start(const Call *call, GError **error)
{
    const json_t *params = call->params;
    g_auto(GStrv) argv = call_bytes_list(call, "argv"), variables = call_bytes_list(call, "env");
    g_autofree char *folder = call_path(call, "cwd", error);
    if (!folder || !check_weight(argv, variables, error) ||
        !origin_check_variables(variables, error))
        return NULL;
    LastingSpec spec = {{(const char *const *)argv, call_ms(call, "timeout"),
                         .terminal = json_get_string(params, "terminal"),
                         .window = (uint32_t)json_get_integer(params, "window"),
                         .variables = (const char *const *)variables},
                        folder,
                        json_get_string(params, "tag"),
                        json_get_flag(params, "stdin")};
    g_autoptr(Follower) follower = NULL;
    g_autoptr(Feed) feed =
        start(call, &spec, json_get_flag(params, "follow") ? &follower : NULL, error);
    if (follower)
        return follower_run(follower, call->caller, error);
    return feed ? json_deep_copy(feed->about) : NULL;
}

json_t *handle_process_list(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return feeds_list(workspace, FEED_PROCESS);
}

/* Thaws the sandbox and sets `*lease`, unless the process has ended. */
static Feed *reach(const Call *call, Lease **lease, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(Feed) feed =
        feed_find(workspace, FEED_PROCESS, json_get_string(call->params, "process"), error);
    if (feed && !feed_has_ended(feed) &&
        !(*lease = workspace_lease_as_is(workspace, call->caller, error)))
        return NULL;
    return g_steal_pointer(&feed);
}

static Feed *reach_running(const Call *call, Lease **lease, GError **error)
{
    g_autoptr(Feed) feed = reach(call, lease, error);
    if (feed && !*lease)
        fail(error, ERROR_NOT_FOUND, "the process \"%s\" has ended",
             json_get_string(call->params, "process"));
    return *lease ? g_steal_pointer(&feed) : NULL;
}

json_t *handle_process_follow(const Call *call, GError **error)
{
    Lease *lease = NULL;
    g_autoptr(Feed) feed = reach(call, &lease, error);
    g_autoptr(Follower) follower = feed ? feed_join(feed) : NULL;
    lease_free(lease);
    return follower ? follower_run(follower, call->caller, error) : NULL;
}

json_t *handle_process_input(const Call *call, GError **error)
{
    const char *text = json_get_string(call->params, "data_b64");
    if (text && *text && !is_base64(text)) {
        fail(error, ERROR_INVALID, "\"data_b64\" is not base64");
        return NULL;
    }
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(text ? text : "", &size);
    g_autoptr(Lease) lease = NULL;
    g_autoptr(Feed) feed = reach_running(call, &lease, error);
    return feed && lasting_type(feed, bytes, size, json_get_flag(call->params, "close"),
                                &call->caller->wait, error)
               ? json_object()
               : NULL;
}

json_t *handle_process_signal(const Call *call, GError **error)
{
    json_int_t number = json_get_integer(call->params, "signal");
    if (number < 1 || number >= NSIG) {
        fail(error, ERROR_INVALID, "\"signal\" must be from 1 to %d", NSIG - 1);
        return NULL;
    }
    g_autoptr(Lease) lease = NULL;
    g_autoptr(Feed) feed = reach_running(call, &lease, error);
    if (feed)
        lasting_signal(feed, (int)number, &call->caller->wait);
    return feed ? json_object() : NULL;
}

json_t *handle_process_resize(const Call *call, GError **error)
{
    g_autoptr(Lease) lease = NULL;
    g_autoptr(Feed) feed = reach_running(call, &lease, error);
    return feed && lasting_resize(feed, (uint32_t)json_get_integer(call->params, "window"), error)
               ? json_object()
               : NULL;
}
