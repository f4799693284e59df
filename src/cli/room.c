#include <stdio.h>

#include "cli/columns.h"
#include "cli/invocation.h"

static void print_part(const json_t *rows, const Column *columns)
{
    if (!json_array_size(rows))
        return;
    print_table(rows, columns);
    putchar('\n');
}

static void print_queue(const json_t *queue)
{
    const json_t *waiting = json_object_get(queue, "waiting");
    for (size_t i = 0; i < json_array_size(waiting); i++) {
        json_t *row = json_array_get(waiting, i);
        json_object_set_new(row, "waited",
                            json_sprintf("%llds", json_get_integer(row, "waited_ms") / 1000));
    }
    if (!json_array_size(waiting))
        puts("Nothing is waiting.\n");
    print_part(waiting, (const Column[]){{"WAITING FOR", "room"},
                                         {"WORKSPACE", "workspace_name"},
                                         {"USER", "user"},
                                         {"LIMIT", "limit"},
                                         {"NUMBER", "position"},
                                         {"WAITED", "waited"},
                                         {0}});
    print_part(json_object_get(queue, "places"), (const Column[]){{"PLACE FOR", "room"},
                                                                  {"WORKSPACE", "workspace_name"},
                                                                  {"USER", "user"},
                                                                  {"STATE", "state"},
                                                                  {0}});
    print_table(json_object_get(queue, "rooms"), (const Column[]){{"ROOM", "room"},
                                                                  {"MACHINE", "machine"},
                                                                  {"EACH TEAM", "team"},
                                                                  {"EACH PERSON", "person"},
                                                                  {0}});
}

int run_queue(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "queue.get", print_queue, error);
}
