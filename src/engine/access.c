#include "engine/access.h"

#include "base/string_sets.h"
#include "engine/choices.h"
#include "repo/url.h"
#include "store/audiences.h"
#include "store/teams.h"

static const struct {
    const char *choice, *what;
} ties[] = {
    {"mount", "mounts of the server's machine"},
    {"service", "services of the server's machine"},
    {"own_login", "the operator's own login"},
};

bool access_is_by_team(const WorkspaceRow *row)
{
    g_autoptr(json_t) choices = choices_of(row);
    return json_get_flag(choices, CHOICE_BY_TEAM);
}

static bool is_operators(const Engine *engine, const WorkspaceRow *row)
{
    return g_str_equal(row->person_id, engine->local_person_id) && !access_is_by_team(row);
}

/* What it has of the host's, or NULL. */
static const char *find_tie(const WorkspaceRow *row)
{
    g_autoptr(json_t) choices = choices_of(row);
    for (size_t i = 0; i < G_N_ELEMENTS(ties); i++) {
        const json_t *value = json_object_get(choices, ties[i].choice);
        if (json_is_string(value) || json_array_size(value))
            return ties[i].what;
    }
    if (row->remote && !url_check_web(row->remote, NULL))
        return "a remote that only the operator can reach";
    return *row->folder ? "a folder of the server's machine" : NULL;
}

bool access_check_use(Engine *engine, const Caller *caller, const WorkspaceRow *row, GError **error)
{
    if (caller->role == ROLE_OPERATOR || !is_operators(engine, row))
        return true;
    const char *tie = find_tie(row);
    Audience audience = AUDIENCE_OPERATOR;
    if (!tie && !store_settle_audience(engine->store, row->id, AUDIENCE_TEAM, &audience, error))
        return false;
    return audience == AUDIENCE_TEAM ||
           fail(error, ERROR_FORBIDDEN,
                "%s has %s, so only the server's operator can work in it. You can read it",
                row->name, tie ? tie : "the operator's own agent files or registry tokens");
}

bool access_check_still_member(const Engine *engine, const Caller *caller, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Member) member = store_find_member(engine->store, NULL, caller->person_id, &cause);
    if (!member && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    return (member && member->role >= ROLE_MEMBER) ||
           fail(error, ERROR_FORBIDDEN, "whoever asked for it no longer has the role member");
}

bool access_may_be_personal(const Engine *engine, const Caller *caller, const WorkspaceRow *row)
{
    Audience audience = AUDIENCE_OPEN;
    return caller->role == ROLE_OPERATOR &&
           (!row->name ||
            (is_operators(engine, row) &&
             store_settle_audience(engine->store, row->id, AUDIENCE_OPEN, &audience, NULL) &&
             audience != AUDIENCE_TEAM));
}

bool access_make_personal(const Engine *engine, const WorkspaceRow *row, GError **error)
{
    Audience audience;
    return !row->name ||
           (store_settle_audience(engine->store, row->id, AUDIENCE_OPERATOR, &audience, error) &&
            (audience == AUDIENCE_OPERATOR ||
             fail(error, ERROR_CONFLICT, "somebody else has just begun to use %s. Try again",
                  row->name)));
}

bool access_pass_on(const Engine *engine, const char *source_id, const char *fork_id,
                    GError **error)
{
    Audience audience, forks;
    return store_settle_audience(engine->store, source_id, AUDIENCE_OPEN, &audience, error) &&
           store_settle_audience(engine->store, fork_id, audience, &forks, error) &&
           (audience != AUDIENCE_OPERATOR || forks == audience ||
            fail(error, ERROR_CONFLICT, "somebody else has just begun to use the fork. Try again"));
}

void access_veil(const Caller *caller, json_t *described)
{
    if (caller->role == ROLE_OPERATOR)
        return;
    const char *remote = json_get_string(described, "remote");
    const json_t *mounts = json_object_get(described, "mounts");
    if (remote && g_str_has_prefix(remote, "file:"))
        json_object_set_new(described, "remote", json_null());
    if (!json_get_flag(described, "uploaded"))
        json_object_set_new(described, "folder", json_null());
    for (size_t i = 0; i < json_array_size(mounts); i++)
        json_object_set_new(json_array_get(mounts, i), "source", json_null());
}
