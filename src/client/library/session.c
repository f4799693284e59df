#include "client/library/session.h"

#include "client/library/options.h"
#include "wire/io.h"

Space *space_ref(Space *space)
{
    return g_atomic_rc_box_acquire(space);
}

void space_seat(Space *space)
{
    if (space->seat == SEAT_NONE)
        g_queue_push_tail(&space->client->seated, space);
    space->seat = SEAT_TAKEN;
}

void space_unseat(Space *space)
{
    if (space->seat != SEAT_NONE)
        g_queue_remove(&space->client->seated, space);
    space->seat = SEAT_NONE;
}

static void space_clear(void *data)
{
    Space *space = data;
    space_unseat(space);
    json_decref(space->params);
    json_decref(space->settled);
    json_decref(space->keys);
    g_free(space->id);
    g_free(space->name);
}

void space_unref(Space *space)
{
    g_atomic_rc_box_release_full(space, space_clear);
}

Space *space_find(const paddock_client *client, const char *id)
{
    for (const GList *each = client->sessions.head; each; each = each->next) {
        Space *space = ((const paddock_session *)each->data)->space;
        if (space->id && g_strcmp0(space->id, id) == 0)
            return space;
    }
    return NULL;
}

static void identify(Space *space, const json_t *status)
{
    space->id = g_strdup(json_get_string(status, "workspace_id"));
    space->name = g_strdup(json_get_string(status, "workspace_name"));
}

/* Asking for one remote and branch twice gives the same workspace, and starts its sandbox. */
bool space_adopt(Space *space, const json_t *status, GError **error)
{
    Space *other = space_find(space->client, json_get_string(status, "workspace_id"));
    if (!other) {
        identify(space, status);
        space->was_used = true;
        return true;
    }
    space_seat(other);
    other->idle_since = now_ms();
    return fail(error, ERROR_CONFLICT,
                "another session works on that branch, in %s. Give each its own \"branch\", or "
                "use the mode \"shared\"",
                other->name);
}

void session_arrive(paddock_session *session, const json_t *status)
{
    Space *other = space_find(session->client, json_get_string(status, "workspace_id"));
    if (!other) {
        identify(session->space, status);
        return;
    }
    space_unref(session->space);
    session->space = space_ref(other);
    other->sessions++;
}

/* Takes `params`. */
static Space *space_new(const paddock_session *session, json_t *params, json_t *settled)
{
    Space *space = g_atomic_rc_box_new(Space);
    *space = (Space){session->client, params, json_incref(settled), json_incref(session->keys)};
    return space;
}

/* A workspace's agent is the usual one for all who work there, so in a shared one it is not what
 * one session has chosen for itself. */
static Space *plan_space(const paddock_session *session, bool is_shared)
{
    json_t *params = options_params(session->options, FOR_WORKSPACE);
    json_object_update_new(
        params, options_params(is_shared ? session->client->options : session->options, FOR_AGENT));
    json_object_set_new(params, "or_nothing", json_true());
    return space_new(session, params, session->options);
}

static Space *find_existing(const paddock_session *session, const json_t *own, GError **error)
{
    const char *conflict = options_find_conflict(own, NULL);
    if (!conflict)
        return space_new(
            session, json_pack("{sO}", "workspace", json_object_get(own, PADDOCK_WORKSPACE)), NULL);
    fail(error, ERROR_INVALID,
         "the option \"%s\" is for a new workspace, and so cannot go with \"workspace\"", conflict);
    return NULL;
}

/* What it leaves out is not compared. */
static Space *join_shared(const paddock_session *session, const json_t *own, GError **error)
{
    Space *shared = session->client->shared;
    g_autoptr(json_t) asked = json_copy((json_t *)own);
    json_object_update_existing(asked, session->options);
    const char *conflict = options_find_conflict(asked, shared->settled);
    if (!conflict)
        return space_ref(shared);
    fail(error, ERROR_CONFLICT,
         "this client's sessions share one workspace, and the first gave it another \"%s\". Leave "
         "that option out, or use the mode \"new\"",
         conflict);
    return NULL;
}

static bool settle(paddock_session *session, const json_t *own, GError **error)
{
    paddock_client *client = session->client;
    LOCKED(&client->lock);
    if (json_object_get(own, PADDOCK_WORKSPACE))
        session->space = find_existing(session, own, error);
    else if (client->shared)
        session->space = join_shared(session, own, error);
    else if (json_has_string(client->options, PADDOCK_MODE, "shared"))
        session->space = client->shared = plan_space(session, true);
    else
        session->space = plan_space(session, false);
    if (!session->space)
        return false;
    session->space->sessions++;
    g_queue_push_tail(&client->sessions, session_ref(session));
    return true;
}

paddock_session *session_ref(paddock_session *session)
{
    return g_atomic_rc_box_acquire(session);
}

static void session_clear(void *data)
{
    paddock_session *session = data;
    if (session->space)
        space_unref(session->space);
    json_decref(session->options);
    json_decref(session->keys);
    g_free(session->conversation);
}

void session_unref(paddock_session *session)
{
    g_atomic_rc_box_release_full(session, session_clear);
}

void session_retire(paddock_session *session)
{
    if (session->has_ended)
        return;
    session->has_ended = true;
    session->space->sessions--;
    g_queue_remove(&session->client->sessions, session);
    session_unref(session);
}

paddock_session *paddock_session_new(paddock_client *client, const paddock_option *options,
                                     paddock_error **error)
{
    GError *cause = NULL;
    g_autoptr(json_t) own = options_read(options, AT_SESSION, &cause);
    if (!own || !client_check_own(client, &cause))
        return hand_over(error, &cause);
    paddock_session *session = g_atomic_rc_box_new(paddock_session);
    *session = (paddock_session){client, .options = options_merge(client->options, own)};
    session->keys = options_keys(session->options, &cause);
    if (session->keys && settle(session, own, &cause)) {
        client_ref(client);
        return session;
    }
    session_unref(session);
    return hand_over(error, &cause);
}

void paddock_session_free(paddock_session *session)
{
    if (!session || client_is_inherited(session->client))
        return;
    paddock_client *client = session->client;
    pthread_mutex_lock(&client->lock);
    session_unref(session);
    pthread_mutex_unlock(&client->lock);
    paddock_client_free(client);
}

const char *paddock_session_workspace_id(const paddock_session *session)
{
    LOCKED(&session->client->lock);
    return session->space->id;
}

const char *paddock_session_workspace_name(const paddock_session *session)
{
    LOCKED(&session->client->lock);
    return session->space->name;
}
