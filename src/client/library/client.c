#include "client/library/client.h"

#include <dlfcn.h>
#include <sys/eventfd.h>

#include "base/files.h"
#include "base/ids.h"
#include "base/string_sets.h"
#include "client/keeper.h"
#include "client/library/dispatch.h"
#include "client/library/options.h"
#include "client/library/session.h"
#include "client/spawn.h"
#include "wire/call_protocol.h"

/* Unlike /tmp it is seldom in memory, and sandboxes' files are large. */
#define TEMPORARY_PARENT "/var/tmp"

const char *paddock_version(void)
{
    return PADDOCK_VERSION;
}

/* From where this library is, so that an installation can be moved. */
static char *find_programs(void)
{
    Dl_info self = {.dli_fname = ""};
    dladdr((void *)find_programs, &self);
    g_autofree char *library = path_real(self.dli_fname);
    g_autofree char *folder = g_path_get_dirname(library ? library : "");
    return g_canonicalize_filename(PROGRAMS_FROM_LIBRARY, folder);
}

/* Takes `options`. */
static paddock_client *create(json_t *options, const char *state_folder)
{
    g_autofree char *programs = find_programs();
    paddock_client *client = g_atomic_rc_box_new(paddock_client);
    *client = (paddock_client){client_new(state_folder, programs),
                               .caller = client_describe_caller(),
                               .options = options,
                               .pid = getpid(),
                               .changed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    if (client->changed < 0)
        fail_errno(&client->flaw, "cannot open a client");
    client->engine->login = &client->login;
    client->engine->caller = client->caller;
    return client;
}

static void clear(void *data)
{
    paddock_client *client = data;
    dispatch_stop(client);
    while (client->sessions.head)
        session_unref(g_queue_pop_head(&client->sessions));
    keeper_free(client->engine->keeper);
    client_free(client->engine);
    login_clear(&client->login);
    json_decref(client->caller);
    json_decref(client->options);
    json_decref(client->keys);
    g_clear_error(&client->flaw);
    close(client->changed);
}

paddock_client *client_ref(paddock_client *client)
{
    return g_atomic_rc_box_acquire(client);
}

bool client_is_inherited(const paddock_client *client)
{
    return client->pid != getpid();
}

bool client_check_own(const paddock_client *client, GError **error)
{
    return !client_is_inherited(client) ||
           fail(error, ERROR_INVALID, "this client was opened before a fork. Open another");
}

void paddock_client_free(paddock_client *client)
{
    if (client && !client_is_inherited(client))
        g_atomic_rc_box_release_full(client, clear);
}

/* Its keeper makes the folder, so that there is no moment in which nobody would remove it. The
 * user's own settings hold there. */
static void make_temporary(Client *engine)
{
    const char *chosen = g_getenv("TMPDIR");
    g_autofree char *parent =
        g_canonicalize_filename(chosen && *chosen ? chosen : TEMPORARY_PARENT, NULL);
    g_autofree char *name = secret_new(TEMPORARY_PREFIX);
    g_free(engine->state_folder);
    engine->state_folder = g_build_filename(parent, name, TEMPORARY_STATE, NULL);
    engine->keeper = keeper_new(true);
}

static bool choose_own_engine(paddock_client *client, const char *kind, GError **error)
{
    const json_t *options = client->options;
    bool is_temporary = g_str_equal(kind, "temporary");
    for (const char *const *name =
             STRV(PADDOCK_BASE_URL, PADDOCK_API_KEY, is_temporary ? PADDOCK_STATE_FOLDER : NULL);
         *name; name++)
        if (json_object_get(options, *name))
            return fail(error, ERROR_INVALID, "the option \"%s\" cannot go with a %s engine", *name,
                        kind);
    if (!is_temporary && !json_object_get(options, PADDOCK_STATE_FOLDER))
        return fail(error, ERROR_INVALID,
                    "a private engine needs the option \"state_folder\". A temporary one does not");
    if (is_temporary)
        make_temporary(client->engine);
    else
        client->engine->keeper = keeper_new(false);
    return true;
}

static bool choose_server(paddock_client *client, GError **error)
{
    const char *url = json_get_string(client->options, PADDOCK_BASE_URL),
               *token = json_get_string(client->options, PADDOCK_API_KEY);
    g_autofree char *address =
        url && !g_str_equal(url, NO_SERVER) ? login_parse(url, NULL, error) : g_strdup(url);
    if (url && !address)
        return fail_prefix(error, "the option \"base_url\"");
    if (!login_choose(client->engine->state_folder, address, token, &client->login, error))
        return url || token ? fail_prefix(error, "the option \"api_key\"") : false;
    return !token || client->login.url ||
           fail(error, ERROR_INVALID, "the option \"api_key\" needs the option \"base_url\"");
}

paddock_client *paddock_open(const paddock_option *options, paddock_error **error)
{
    GError *cause = NULL;
    json_t *chosen = options_read(options, AT_OPEN, &cause);
    if (!chosen)
        return hand_over(error, &cause);
    g_autofree char *folder = json_to_bytes(json_object_get(chosen, PADDOCK_STATE_FOLDER));
    paddock_client *client = create(chosen, folder);
    const char *kind = json_get_string(chosen, PADDOCK_ENGINE);
    cause = g_steal_pointer(&client->flaw);
    client->keys = cause ? NULL : options_keys(chosen, &cause);
    if (client->keys &&
        (kind && !g_str_equal(kind, "shared") ? choose_own_engine(client, kind, &cause)
                                              : choose_server(client, &cause)))
        return client;
    paddock_client_free(client);
    return hand_over(error, &cause);
}

paddock_client *paddock_client_new(const char *state_folder)
{
    paddock_client *client = create(json_object(), state_folder);
    client->is_plain = true;
    if (!client->flaw)
        choose_server(client, &client->flaw);
    return client;
}

json_t *params_parse(const char *text, GError **error)
{
    json_error_t mistake;
    json_t *params = json_loads(text ? text : "{}", 0, &mistake);
    if (!params)
        fail(error, ERROR_INVALID, "the parameters are not JSON: %s", mistake.text);
    return params;
}

json_t *params_with_keys(const json_t *params, json_t *keys)
{
    json_t *copy = json_copy((json_t *)params);
    if (json_object_size(keys) && !json_object_get(copy, CALL_KEYS))
        json_object_set(copy, CALL_KEYS, keys);
    return copy;
}

typedef struct {
    paddock_event_handler *handler;
    void *data;
} Listener;

static bool pass_event(void *data, const json_t *event, GError **error)
{
    const Listener *listener = data;
    g_autofree char *text = json_to_line(event);
    return listener->handler(text, listener->data) == 0 ||
           fail(error, ERROR_CANCELLED, "the event handler ended the call");
}

char *paddock_call(paddock_client *client, const char *operation, const char *params,
                   paddock_event_handler *on_event, void *data, paddock_error **error)
{
    GError *cause = NULL;
    g_autoptr(json_t) parsed = params_parse(params, &cause);
    if (!parsed || (client->engine->keeper && !client_check_own(client, &cause)))
        return hand_over(error, &cause);
    Client engine = *client->engine;
    if (client->is_plain)
        engine = (Client){engine.state_folder, engine.settings_file, engine.programs};
    pid_t group = 0;
    CallHooks hooks = {.on_event = on_event ? pass_event : NULL,
                       .data = &(Listener){on_event, data},
                       .ret_group = &group};
    g_autoptr(json_t) whole = params_with_keys(parsed, client->keys),
                      result = client_call(&engine, operation, whole, &hooks, &cause);
    client_reap(group);
    return result ? json_to_line(result) : hand_over(error, &cause);
}

/* A paddock_error is a GError under another name. */

void *hand_over(paddock_error **error, GError **cause)
{
    if (error && *cause)
        *error = (paddock_error *)g_steal_pointer(cause);
    g_clear_error(cause);
    return NULL;
}

const char *paddock_error_code(const paddock_error *error)
{
    return error_code_name((const GError *)error);
}

const char *paddock_error_message(const paddock_error *error)
{
    return ((const GError *)error)->message;
}

void paddock_error_free(paddock_error *error)
{
    if (error)
        g_error_free((GError *)error);
}
