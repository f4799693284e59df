/* Sessions, by the name that HarnessBox has for them, and its way of sending one a message. */
#include "api/handlers.h"
#include "api/harnessbox.h"
#include "engine/attachments.h"
#include "engine/choices.h"
#include "engine/queue.h"
#include "engine/states.h"

/* It becomes part of a file's name. */
#define ID_PATTERN "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}\\z"

static json_t *describe(const SessionRow *session)
{
    return json_pack("{ss ss ss so ss ss?}", "conversation_id", session->id, "workspace_id",
                     session->workspace_id, "agent_type", session->harness, "title",
                     json_text(session->title), "last_active", session->last_active,
                     "agent_session_id", session->turn_count ? session->agent_session_id : NULL);
}

static json_t *describe_stored(const Call *call, const char *id, GError **error)
{
    g_autoptr(SessionRow) session = store_session(call->engine->store, id, error);
    return session ? describe(session) : NULL;
}

json_t *handle_conversations(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) sessions = store_sessions(call->engine->store, call->row->id, error);
    json_t *list = sessions ? json_array() : NULL;
    for (guint i = 0; sessions && i < sessions->len; i++)
        json_array_append_new(list, describe(sessions->pdata[i]));
    return list ? json_pack("{so}", "conversations", list) : NULL;
}

static bool check_harness(const Call *call, GError **error)
{
    const char *name = json_get_string(call->params, "harness");
    return !name || harness_find(name, call->caller->settings, error) ||
           fail_prefix(error, "\"harness\"");
}

static SessionRow *session_as_called(const Call *call, const Workspace *workspace)
{
    g_autoptr(json_t) choices = choices_of(call->row);
    return session_new(workspace, call->caller, choices, json_get_string(call->params, "harness"));
}

static bool declare(const Call *call, const SessionRow *session, GError **error)
{
    Store *store = call->engine->store;
    g_autoptr(GPtrArray) sessions = store_sessions(store, call->row->id, error);
    return sessions &&
           (sessions->len < CONVERSATIONS_MAX ||
            fail(error, ERROR_CONFLICT, "%s has %d conversations already", call->row->name,
                 CONVERSATIONS_MAX)) &&
           store_declare_session(store, session, error);
}

json_t *handle_conversation_create(const Call *call, GError **error)
{
    if (!check_harness(call, error) || !state_check_startable(call->row, error))
        return NULL;
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(SessionRow) session = session_as_called(call, workspace);
    return declare(call, session, error) ? describe_stored(call, session->id, error) : NULL;
}

/* By its whole id. `*ret` stays NULL if the workspace has none such. */
static bool find(const Call *call, const char *id, SessionRow **ret, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(SessionRow) session = store_session(call->engine->store, id, &cause);
    if (session && g_str_equal(session->workspace_id, call->row->id))
        *ret = g_steal_pointer(&session);
    return !cause || error_is(cause, ERROR_NOT_FOUND) || fail_with(error, &cause);
}

json_t *handle_conversation_update(const Call *call, GError **error)
{
    const char *id = json_get_string(call->params, "conversation");
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(SessionRow) session = NULL;
    if (!check_harness(call, error) || !find(call, id, &session, error))
        return NULL;
    g_autoptr(SessionRow) like = session_as_called(call, workspace);
    if (!session)
        fail(error, ERROR_NOT_FOUND, "%s has no conversation \"%s\"", call->row->name, id);
    else if (turns_running(workspace, id))
        fail(error, ERROR_CONFLICT, SESSION_HAS_BEGUN);
    else if (store_set_session_harness(call->engine->store, id, like, error))
        return describe_stored(call, id, error);
    return NULL;
}

json_t *adapt_prompt(const Call *call, GError **error)
{
    const char *id = json_get_string(call->params, "conversation_id");
    if (!check_harness(call, error))
        return NULL;
    if (!attachments_fit(json_object_get(call->params, "attachments")))
        fail(error, ERROR_TOO_LARGE, "\"attachments\" can have %zu MiB in all",
             ATTACHMENT_BYTES_MAX >> 20);
    else if (id && !g_regex_match_simple(ID_PATTERN, id, 0, 0))
        fail(error, ERROR_INVALID,
             "\"conversation_id\" must be up to 64 letters, digits, dashes and underscores");
    else if (id && (json_get_string(call->params, "session") ||
                    json_get_flag(call->params, "new_session")))
        fail(error, ERROR_INVALID,
             "\"conversation_id\" cannot go with \"session\" or \"new_session\"");
    else
        return json_copy((json_t *)call->params);
    return NULL;
}

/* One that is not there is made. Another request may be making the same. */
static bool see_declared(const Call *call, const char *id, GError **error)
{
    g_autoptr(SessionRow) known = NULL;
    if (!find(call, id, &known, error) || known)
        return known != NULL;
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(WorkspaceRow) namesake = store_workspace(call->engine->store, id, NULL);
    g_autoptr(SessionRow) session = session_as_called(call, workspace);
    g_autoptr(GError) cause = NULL;
    string_replace(&session->id, id);
    if (!state_check_startable(call->row, error))
        return false;
    /* A workspace's id stands for no session in its events. */
    if (!namesake && (declare(call, session, &cause) || (find(call, id, &known, NULL) && known)))
        return true;
    g_autoptr(SessionRow) anothers = store_session(call->engine->store, id, NULL);
    return namesake || anothers
               ? fail(error, ERROR_CONFLICT, "\"conversation_id\" is taken. Use a new UUID")
               : fail_with(error, &cause);
}

static void explain_inactive(const Call *call, const GError *error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(call->engine->store, call->row->id, NULL);
    if (row && error_is(error, ERROR_CONFLICT) && !state_check_startable(row, NULL))
        call_note_detail(call,
                         json_pack("{ss ss so}", "error", "SESSION_NOT_ACTIVE", "runtime_state",
                                   row->state, "message", json_text(error->message)));
}

json_t *serve_prompt(const Call *call, GError **error)
{
    g_autoptr(json_t) params = json_copy((json_t *)call->params), choices = choices_of(call->row);
    json_t *id = json_object_get(call->given, "conversation_id");
    /* A conversation's own harness prevails. */
    if (json_is_string(id)) {
        json_object_set(params, "session", id);
        json_object_del(params, "harness");
    }
    if (!json_is_boolean(json_object_get(params, "ask")))
        json_object_set(params, "ask", json_object_get(choices, CHOICE_ASKS));
    Call adapted = *call;
    adapted.params = params;
    json_t *result = !json_is_string(id) || see_declared(call, json_string_value(id), error)
                         ? handle_prompt(&adapted, error)
                         : NULL;
    if (!result)
        explain_inactive(call, *error);
    return result;
}
