#include "store/events.h"
#include "store/projects.h"
#include "store/query.h"
#include "store/schema.h"
#include "store/workspaces.h"
#include "unit.h"
#include "wire/io.h"

TEST(migrations_keep_what_was_stored_and_fail_whole)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autofree char *path = g_build_filename(folder->path, STORE_FILE, NULL);
    const char *first = "CREATE TABLE t (a); INSERT INTO t VALUES (7)";
    const char *second = "ALTER TABLE t ADD COLUMN b DEFAULT 2";
    store_free(must(store_open_with(path, STRV(first), NULL)));
    g_assert_null(store_open_with(path, STRV(first, second, "UPDATE t SET a = 0; nonsense"), NULL));

    Store *store = must(store_open_with(path, STRV(first, second), NULL));
    g_assert_cmpint(unit_figure(store, "PRAGMA user_version"), ==, 2);
    g_assert_cmpint(unit_figure(store, "SELECT a * b FROM t"), ==, 14);
    store_free(store);

    g_autoptr(GError) error = NULL;
    g_assert_null(store_open_with(path, STRV(first), &error));
    assert_contains(error->message, "later Paddock");
}

static void add_workspace(Store *store, char *id)
{
    g_autofree char *team = NULL, *person = NULL;
    g_assert_true(store_local_owner(store, &team, &person, NULL));
    g_autofree char *project = store_project(store, team, "", NULL);
    WorkspaceRow row = unit_row(id, id, team, person, project);
    g_assert_true(store_add_workspace(store, &row, NULL));
}

#define WRITERS 4
#define EVENTS_EACH 200

static void write_events(void *store)
{
    for (int i = 0; i < EVENTS_EACH; i++) {
        g_assert_true(
            events_append(store, i % 2 ? "one" : "two", EVENT_STATUS, "s", json_object(), NULL));
        g_assert_false(events_append(store, "nowhere", EVENT_STATUS, "s", json_object(), NULL));
    }
}

TEST(a_live_reader_sees_no_gap_among_many_writers)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autofree char *path = g_build_filename(folder->path, STORE_FILE, NULL);
    g_autoptr(Store) store = must(store_open(path, NULL));
    add_workspace(store, "one");
    add_workspace(store, "two");
    g_autoptr(EventWatch) watch = events_watch(store, "one");
    Workers writers = {0};
    for (int i = 0; i < WRITERS; i++)
        workers_start(&writers, write_events, store);

    Wait wait = wait_for(60000, -1);
    for (gint64 last = 0; last < WRITERS * EVENTS_EACH / 2;) {
        flag_lower(watch->flag);
        g_autoptr(json_t) events = must(events_read(store, "one", last, NULL));
        for (size_t i = 0; i < json_array_size(events); i++)
            g_assert_cmpint(json_get_integer(event_message(json_array_get(events, i)), "sequence"),
                            ==, ++last);
        g_assert_true(json_array_size(events) || io_wait(watch->flag, POLLIN, &wait));
    }
    workers_wait(&writers);
    g_assert_cmpint(events_last(store, "two"), ==, WRITERS * EVENTS_EACH / 2);
}

TEST(a_workspace_of_the_first_format_opens_whole)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autofree char *path = g_build_filename(folder->path, STORE_FILE, NULL);
    g_autofree char *team = NULL, *person = NULL;
    Store *first = must(store_open_with(path, STRV(schema_migrations[0]), NULL));
    g_assert_true(store_local_owner(first, &team, &person, NULL));
    g_autofree char *project = store_project(first, team, "/project", NULL);
    g_assert_true(store_write(
        first, ORDINARY, NULL,
        "INSERT INTO workspaces VALUES ('id', 'old', ?, ?, ?, '', 'paused', 'native', '', NULL, "
        "'head', 1, 'base', 'draft', 'base', '', '[]')",
        "sss", team, person, project));
    store_free(first);

    g_autoptr(Store) store = must(store_open(path, NULL));
    g_autoptr(WorkspaceRow) row = must(store_workspace(store, "id", NULL));
    g_assert_cmpstr(row->draft_tree, ==, "draft");
    g_assert_cmpstr(row->choices, ==, "{}");
    g_assert_null(row->image_id);
    g_assert_cmpstr(row->checkout, ==, "head");
    g_assert_true(row->head_in_mirror);
}
