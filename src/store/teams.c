#include "store/teams.h"

#include "base/ids.h"
#include "store/query.h"

#define MEMBERS                                                                                    \
    "SELECT team_id, t.name, person_id, p.name, role, is_local, has_joined FROM members "          \
    "JOIN teams t ON t.id = team_id JOIN people p ON p.id = person_id "

void member_free(Member *member)
{
    if (!member)
        return;
    g_free(member->team_id);
    g_free(member->team_name);
    g_free(member->person_id);
    g_free(member->name);
    g_free(member);
}

static Member *read_member(Query *query)
{
    Member *member = g_new(Member, 1);
    *member = (Member){query_string(query, 0), query_string(query, 1), query_string(query, 2),
                       query_string(query, 3), ROLE_OPERATOR,          true};
    g_autofree char *role = query_string(query, 4);
    if (!query_integer(query, 5)) {
        member->role = ROLE_VIEWER;
        role_parse(role, &member->role, NULL);
        member->has_joined = query_integer(query, 6);
    }
    return member;
}

char *store_add_team(Store *store, const char *name, GError **error)
{
    LOCKED(&store->lock);
    g_autofree char *other = store_find_team(store, name, NULL), *id = id_new();
    if (other) {
        fail(error, ERROR_CONFLICT, "there is a team called %s already", name);
        return NULL;
    }
    return store_write(store, DURABLE, error, "INSERT INTO teams (id, name) VALUES (?, ?)", "ss",
                       id, name)
               ? g_steal_pointer(&id)
               : NULL;
}

char *store_find_team(Store *store, const char *text, GError **error)
{
    g_auto(Query) query = query_start(
        store, "SELECT id FROM teams WHERE id = ?1 OR name = ?1 COLLATE NOCASE", "s", text);
    if (query_next(&query))
        return query_string(&query, 0);
    if (query_end(&query, error))
        fail(error, ERROR_NOT_FOUND, "there is no team called \"%s\". `paddock team ls` lists them",
             text);
    return NULL;
}

json_t *store_teams(Store *store, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT id AS team_id, name, (SELECT count(*) FROM members "
                    "WHERE team_id = teams.id) AS people FROM teams ORDER BY rowid",
                    "");
    return query_objects(&query, error);
}

Member *store_add_member(Store *store, const char *team_id, const char *name, Role role,
                         GError **error)
{
    LOCKED(&store->lock);
    g_autoptr(Member) other = store_find_member(store, team_id, name, NULL);
    if (other) {
        fail(error, ERROR_CONFLICT, "%s is in the team already", other->name);
        return NULL;
    }
    g_autofree char *id = id_new();
    if (!store_begin(store, error))
        return NULL;
    bool is_whole = store_write(store, ORDINARY, error, "INSERT INTO people VALUES (?, ?, 0)", "ss",
                                id, name) &&
                    store_write(store, ORDINARY, error,
                                "INSERT INTO members (team_id, person_id, role) VALUES (?, ?, ?)",
                                "sss", team_id, id, role_name(role));
    return store_finish(store, is_whole, error) ? store_find_member(store, NULL, id, error) : NULL;
}

Member *store_find_member(Store *store, const char *team_id, const char *text, GError **error)
{
    g_auto(Query) query =
        team_id ? query_start(store,
                              MEMBERS "WHERE team_id = ?1 AND "
                                      "(person_id = ?2 OR p.name = ?2 COLLATE NOCASE)",
                              "ss", team_id, text)
                : query_start(store, MEMBERS "WHERE person_id = ?", "s", text);
    if (query_next(&query))
        return read_member(&query);
    if (query_end(&query, error))
        fail(error, ERROR_NOT_FOUND,
             "the team has no user called \"%s\". `paddock user ls` lists them", text);
    return NULL;
}

GPtrArray *store_members(Store *store, const char *team_id, GError **error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)member_free);
    g_auto(Query) query =
        query_start(store, MEMBERS "WHERE team_id = ? ORDER BY members.rowid", "s", team_id);
    while (query_next(&query))
        g_ptr_array_add(members, read_member(&query));
    return query_end(&query, error) ? g_steal_pointer(&members) : NULL;
}

bool store_set_role(Store *store, const char *person_id, Role role, GError **error)
{
    return store_write(store, DURABLE, error, "UPDATE members SET role = ? WHERE person_id = ?",
                       "ss", role_name(role), person_id);
}

bool store_remove_member(Store *store, const char *person_id, GError **error)
{
    return store_write(store, DURABLE, error, "DELETE FROM members WHERE person_id = ?", "s",
                       person_id);
}

char *store_person_name(Store *store, const char *person_id)
{
    g_auto(Query) query =
        query_start(store, "SELECT name FROM people WHERE id = ?", "s", person_id);
    return query_next(&query) ? query_string(&query, 0) : NULL;
}
