/* The team's workspaces, as they change. One stream serves a whole list, where a browser could
 * hold only six of their own. */
#include "api/handlers.h"
#include "api/harnessbox.h"
#include "engine/access.h"
#include "store/events.h"

#define PAUSE_MS 200
/* A turn's last event comes before it stops working, and nothing is logged in a workspace when an
 * approval elsewhere makes its check stale. */
#define BUSY_MS 1000
#define REVIEW_MS 5000

typedef struct {
    const Call *call;
    json_t *told; /* By id: the summary that was last sent. */
    gint64 review_at;
    bool is_busy;
} Board;

static bool is_busy(const json_t *summary)
{
    return json_get_flag(summary, "working") || json_is_object(json_object_get(summary, "queue"));
}

/* `last_event` is read before the row, or a change between the two would go unseen. */
static json_t *summary_now(const Board *board, const char *id, bool reviews)
{
    Store *store = board->call->engine->store;
    json_t *told = json_object_get(board->told, id);
    if (told && !reviews && !is_busy(told) &&
        json_get_integer(told, "last_event") == events_last(store, id))
        return json_incref(told);
    gint64 last_event = events_last(store, id);
    g_autoptr(WorkspaceRow) row = store_workspace(store, id, NULL);
    json_t *summary = row ? summarize_workspace(board->call, row) : NULL;
    json_object_set_new(summary, "last_event", json_integer(last_event));
    if (summary)
        access_veil(board->call->caller, summary);
    return summary;
}

/* A reply that streams changes nothing else, and is no news. */
static bool differs(json_t *told, const json_t *summary)
{
    json_object_set(told, "last_event", json_object_get(summary, "last_event"));
    return !json_equal(told, summary);
}

static void compare(Board *board, const GPtrArray *rows, json_t *changed, json_t *removed)
{
    bool reviews = now_ms() >= board->review_at;
    if (reviews)
        board->review_at = now_ms() + REVIEW_MS;
    json_t *present = json_object();
    board->is_busy = false;
    for (guint i = 0; i < rows->len; i++) {
        const char *id = ((const WorkspaceRow *)rows->pdata[i])->id;
        json_t *summary = summary_now(board, id, reviews), *told = json_object_get(board->told, id);
        if (!summary)
            continue;
        if (told != summary && differs(told, summary))
            json_array_append(changed, summary);
        board->is_busy |= is_busy(summary);
        json_object_del(board->told, id);
        json_object_set_new(present, id, summary);
    }
    for (void *each = json_object_iter(board->told); each;
         each = json_object_iter_next(board->told, each))
        json_array_append_new(removed, json_string(json_object_iter_key(each)));
    json_decref(board->told);
    board->told = present;
}

static bool tell_changes(Board *board, GError **error)
{
    const Caller *caller = board->call->caller;
    g_autoptr(GPtrArray) rows = listed_workspaces(board->call, error);
    if (!rows)
        return false;
    bool is_first = !board->told;
    g_autoptr(json_t) changed = json_array(), removed = json_array();
    compare(board, rows, changed, removed);
    if (!is_first && !json_array_size(changed) && !json_array_size(removed))
        return true;
    g_autoptr(json_t) event =
        event_new(EVENT_STATUS, "",
                  event_status_message("board", json_pack("{sb sO sO}", "is_whole", is_first,
                                                          "changed", changed, "removed", removed)));
    return caller->send_event(caller, event) || fail(error, ERROR_CANCELLED, "the caller has gone");
}

static bool await_change(const Board *board, const EventWatch *watch, GError **error)
{
    int cancel = board->call->caller->wait.cancel_fd;
    io_wait(-1, POLLIN, &(Wait){now_ms() + PAUSE_MS, cancel});
    io_wait(watch->flag, POLLIN,
            &(Wait){board->is_busy ? now_ms() + BUSY_MS : board->review_at, cancel});
    flag_lower(watch->flag);
    return !flag_is_raised(cancel) || fail(error, ERROR_CANCELLED, "interrupted");
}

json_t *handle_board(const Call *call, GError **error)
{
    g_autoptr(EventWatch) watch = events_watch(call->engine->store, NULL);
    Board board = {call};
    while (tell_changes(&board, error) && await_change(&board, watch, error))
        continue;
    json_decref(board.told);
    return NULL;
}
