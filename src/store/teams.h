/* Teams and their people. A person belongs to one team. One who has left it keeps their row, for
 * the sake of the workspaces and the records that name them. */
#pragma once

#include "base/json.h"
#include "base/role.h"
#include "store/store.h"

typedef struct {
    char *team_id, *team_name;
    char *person_id, *name;
    Role role;
    bool has_joined; /* They have had a token. */
} Member;

void member_free(Member *member);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Member, member_free)

/* All writes here are durable. A name that is taken is ERROR_CONFLICT. */

char *store_add_team(Store *store, const char *name, GError **error);
/* The id of the team with that name or id. */
char *store_find_team(Store *store, const char *text, GError **error);
/* [{team_id, name, people}] */
json_t *store_teams(Store *store, GError **error);

Member *store_add_member(Store *store, const char *team_id, const char *name, Role role,
                         GError **error);
/* By name, in any case, or by id. A NULL team is every team, and then only an id will do. */
Member *store_find_member(Store *store, const char *team_id, const char *text, GError **error);
/* Oldest first. */
GPtrArray *store_members(Store *store, const char *team_id, GError **error);
bool store_set_role(Store *store, const char *person_id, Role role, GError **error);
/* Their tokens go too. */
bool store_remove_member(Store *store, const char *person_id, GError **error);

/* Also of one who has left. NULL if there never was such a person. */
char *store_person_name(Store *store, const char *person_id);
