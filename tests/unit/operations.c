#include "api/operations.h"

#include "api/blame.h"
#include "engine/lifecycle.h"
#include "store/projects.h"
#include "unit.h"

static void assert_refused(Engine *engine, Caller *caller, const char *name, const json_t *params,
                           ErrorCode code)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(operation_call(engine, caller, name, params, &error));
    g_assert_error(error, PADDOCK_ERROR, (int)code);
    g_clear_pointer(&caller->settings, settings_unref);
}

/* A viewer reads, and looks after their own tokens and keys. */
static bool is_for_viewers(const Operation *operation)
{
    return (g_str_equal(operation->method, "GET") && operation->answer != ANSWER_SOCKET) ||
           g_str_has_prefix(operation->name, "token.") ||
           g_str_has_prefix(operation->name, "key.") || g_str_equal(operation->name, "user.link");
}

TEST(every_row_is_distinct_and_refuses_too_low_a_role)
{
    g_autoptr(GHashTable) seen = string_set_new();
    g_autoptr(json_t) none = json_object();
    for (const Operation *operation = operations; operation->name; operation++) {
        g_assert_true(g_hash_table_add(seen, g_strdup(operation->name)));
        g_assert_nonnull(operation->summary);
        if (operation->path)
            g_assert_true(
                g_hash_table_add(seen, g_strconcat(operation->method, operation->path, NULL)));
        else
            assert_refused(NULL, &(Caller){.role = ROLE_OPERATOR}, operation->name, none,
                           ERROR_FORBIDDEN);
        g_assert_true(operation->least_role > ROLE_VIEWER || is_for_viewers(operation));
        for (Role role = ROLE_VIEWER; role < operation->least_role; role++)
            assert_refused(NULL, &(Caller){.role = role}, operation->name, none, ERROR_FORBIDDEN);
    }
}

static void assert_forgotten_once_removed(Engine *engine, const char *id)
{
    g_autoptr(Workspace) workspace = workspace_get(engine, id);
    g_autoptr(Purse) purse = must(purse_of(engine->bank, id, NULL));
    g_assert_true(lifecycle_remove(workspace, REMOVE_BY_FORCE, NULL));

    /* As a model call that is still under way would, and an `ls` that had read the row. */
    g_assert_cmpint(purse_read(engine->bank, purse).budget, ==, UNBOUNDED);
    workspace_unref(workspace_get(engine, id));
    g_assert_null(purse_of(engine->bank, id, NULL));
    g_assert_cmpuint(g_hash_table_size(engine->workspaces), ==, 0);
}

TEST(a_workspace_is_found_only_by_its_own_team_and_forgotten_once_removed)
{
    g_autoptr(Scratch) folder = unit_folder();
    Engine *engine = must(engine_open(folder->path, "/nonexistent/config.ini", NULL));
    g_autofree char *project =
        store_project(engine->store, engine->local_team_id, "/project", NULL);
    WorkspaceRow row =
        unit_row("abc", "ours", engine->local_team_id, engine->local_person_id, project);
    g_assert_true(store_add_workspace(engine->store, &row, NULL));

    Caller owner = {.team_id = engine->local_team_id, .role = ROLE_OWNER, .folder = "/project"};
    Caller stranger = {.team_id = "another", .role = ROLE_OWNER, .folder = "/project"};
    const char *const spellings[] = {"ours", "abc", "a", NULL};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        g_autoptr(WorkspaceRow) found = call_find_workspace(engine, &owner, spellings[i], NULL);
        g_assert_nonnull(found);
        g_autoptr(json_t) params = json_pack("{ss?}", "workspace", spellings[i]);
        assert_refused(engine, &stranger, "workspace.remove", params, ERROR_NOT_FOUND);
    }
    assert_forgotten_once_removed(engine, row.id);
    engine_close(engine);
}

TEST(a_refusal_is_blamed_on_the_parameter_that_it_most_surely_names)
{
    static const struct {
        const char *given, *message, *blamed;
    } cases[] = {
        {"{\"image\": \"base\", \"max_output\": \"x\"}", "base has no --max-output", "max_output"},
        {"{\"image\": \"a\", \"base\": \"b\"}", "the image has no \"b\"", "base"},
        {"{\"image\": \"a\", \"base\": \"b\"}", "the base has no image", "base"},
        {"{\"prompt\": \"\"}", "the message must say something", "prompt"},
        {"{\"paths\": [\"a\"]}", "that path is outside", "paths"},
        {"{\"image\": null}", "there is no image", NULL},
        {"{\"workspace\": \"mine\"}", "mine has none", NULL},
        {"{\"\": 1}", "there is none", NULL},
        {"{\"s\": [1]}", "there is none", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(json_t) given = json_loads(cases[i].given, 0, NULL), notes = json_object();
        g_autoptr(GError) error = NULL;
        fail(&error, ERROR_NOT_FOUND, "%s", cases[i].message);
        Call call = {.params = given, .given = given, .notes = notes};
        g_assert_cmpstr(blame_find(&call, error), ==, cases[i].blamed);
    }
}
