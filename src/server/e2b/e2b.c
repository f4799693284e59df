#include "server/e2b/e2b.h"

#include <fnmatch.h>

#include "http/envelope.h"
#include "sandbox/transfer.h"
#include "server/e2b/access.h"
#include "server/e2b/files.h"
#include "server/e2b/filesystem.h"
#include "server/e2b/listing.h"
#include "server/e2b/processes.h"
#include "server/e2b/sandboxes.h"
#include "server/front/guard.h"
#include "server/front/peers.h"
#include "server/front/route.h"

#define ENVD_PORT "49983"
#define S "/sandboxes/{sandbox}"
#define P "/process.Process/"
#define F "/filesystem.Filesystem/"

static json_t *answer_health(Inquiry *inquiry, GError **error)
{
    return json_object();
}

static const E2bRoute routes[] = {
    {"POST", "/v2/sandboxes", CONTROL, sandboxes_create, 201},
    {"POST", "/sandboxes", CONTROL, sandboxes_create, 201},
    {"GET", "/v2/sandboxes", CONTROL, listing_answer},
    {"GET", "/sandboxes", CONTROL, listing_answer_older},
    {"GET", S, CONTROL, sandboxes_get},
    {"DELETE", S, CONTROL, sandboxes_kill, 204},
    {"POST", "/v2" S "/connect", CONTROL, sandboxes_connect},
    {"POST", S "/connect", CONTROL, sandboxes_connect},
    {"POST", S "/resume", CONTROL, sandboxes_resume},
    {"POST", S "/pause", CONTROL, sandboxes_pause, 204},
    {"POST", S "/timeout", CONTROL, sandboxes_set_timeout, 204},
    {"POST", S "/refreshes", CONTROL, sandboxes_refresh, 204},

    {"GET", "/health", PLAIN, answer_health, 204},
    {"GET", "/files", PLAIN, files_download},
    {"POST", "/files", PLAIN, files_end_upload, .take = files_take_upload},

    {"POST", P "Start", STREAM, processes_start},
    {"POST", P "Connect", STREAM, processes_connect},
    {"POST", P "StreamInput", STREAM, processes_end_input, .take = processes_take_input},
    {"POST", P "List", UNARY, processes_list},
    {"POST", P "Update", UNARY, processes_update},
    {"POST", P "SendInput", UNARY, processes_send_input},
    {"POST", P "CloseStdin", UNARY, processes_close_input},
    {"POST", P "SendSignal", UNARY, processes_send_signal},

    {"POST", F "Stat", UNARY, filesystem_stat},
    {"POST", F "ListDir", UNARY, filesystem_list},
    {"POST", F "MakeDir", UNARY, filesystem_make_folder},
    {"POST", F "Move", UNARY, filesystem_move},
    {"POST", F "Remove", UNARY, filesystem_remove},
    {"POST", F "WatchDir", STREAM, filesystem_watch},
    {"POST", F "CreateWatcher", UNARY, filesystem_create_watcher},
    {"POST", F "GetWatcherEvents", UNARY, filesystem_get_events},
    {"POST", F "RemoveWatcher", UNARY, filesystem_remove_watcher},
};

/* The rest of what E2B has. A path here is a pattern, and the first that fits counts. */
static const struct {
    E2bRoute route;
    const char *what;
} unsupported[] = {
    {{"ANY", "/sandboxes/*/snapshots"}, "snapshots"},
    {{"ANY", "/snapshots*"}, "snapshots"},
    {{"ANY", "*/sandboxes/*/fork"}, "forking a running sandbox. `paddock fork` copies its files"},
    {{"ANY", "/sandboxes*/metrics"}, "metrics of a sandbox"},
    {{"ANY", "*/sandboxes/*/logs"}, "logs of a sandbox. `paddock events` has its commands"},
    {{"ANY", "/sandboxes/*/network"}, "changing the network here. An admin has `paddock allow`"},
    {{"ANY", "/templates*"}, "building templates. A template is an image: see `paddock image`"},
    {{"ANY", "/v?/templates*"}, "building templates. A template is an image: see `paddock image`"},
    {{"ANY", "/volume*"}, "volumes"},
    {{"ANY", "/secrets*"}, "E2B's secrets"},
    {{"ANY", "/sandboxes*"}, "this call of E2B's"},
    {{"ANY", "/v2/*"}, "this call of E2B's"},
    {{"ANY", P "*", UNARY}, "this call of envd's"},
    {{"ANY", F "*", UNARY}, "this call of envd's"},
};

/* For whatever else names a sandbox in its head. */
static const E2bRoute elsewhere = {"ANY", "envd", PLAIN};

/* Sets `*ret_unsupported` if that is what it is. Paddock's own routes are never taken. */
static const E2bRoute *find_route(Visit *visit, const char **ret_unsupported)
{
    const HttpRequest *request = visit->request;
    const char *port = visit_header(visit, "e2b-sandbox-port");
    g_autofree char *path = g_strndup(request->target, strcspn(request->target, "?"));
    if (g_str_has_prefix(path, "/v1/"))
        return NULL;
    *ret_unsupported = "reaching a sandbox's ports. `paddock preview` shows an app";
    if (port && !g_str_equal(port, ENVD_PORT))
        return &elsewhere;
    *ret_unsupported = NULL;
    for (const E2bRoute *route = routes; route < routes + G_N_ELEMENTS(routes); route++)
        if (g_str_equal(request->method, route->method) &&
            (visit->named = route_match(route->path, path)))
            return route;
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++)
        if (fnmatch(unsupported[i].route.path, path, 0) == 0) {
            *ret_unsupported = unsupported[i].what;
            return &unsupported[i].route;
        }
    *ret_unsupported = "this call of envd's";
    return visit_header(visit, "e2b-sandbox-id") ? &elsewhere : NULL;
}

/* Both SDKs send JSON, and compress nothing but files. */
static bool check_encoding(const Inquiry *inquiry, GError **error)
{
    const char *type = visit_header(inquiry->visit, "content-type");
    const char *encoding = visit_header(inquiry->visit, "content-encoding");
    return !protocol_is_connect(inquiry->route->protocol) ||
           (type && strstr(type, "json") && (!encoding || g_str_equal(encoding, "identity"))) ||
           fail_unsupported(error, "Connect in any form but JSON that is not compressed");
}

static bool read_body(Inquiry *inquiry, GError **error)
{
    const GByteArray *body = inquiry->visit->request->body;
    if (inquiry->route->protocol != STREAM || inquiry->route->take) {
        inquiry->body = json_object();
        return route_add_body(inquiry->body, body, error);
    }
    Reader in = {body->data, body->len};
    return envelope_take(&in, BULK_MAX, &(guint8){0}, &inquiry->body, error) &&
           ((inquiry->body && !in.left) ||
            fail(error, ERROR_INVALID, "the body must be one message in its envelope"));
}

static bool enter(Inquiry *inquiry, GError **error)
{
    return inquiry->route->protocol == CONTROL || inquiry->term ||
           sandboxes_enter(inquiry, inquiry->route->answer != answer_health, error);
}

/* Whatever went wrong in a sandbox that has been killed or paused meanwhile, that is why. */
static void answer(Inquiry *inquiry, const json_t *result, const GError *error)
{
    g_autoptr(GError) instead = NULL;
    if (!result && inquiry->term && inquiry->route->protocol != CONTROL &&
        error->domain != E2B_ERROR && !error_is(error, ERROR_OUT_OF_CREDITS))
        sandboxes_enter(inquiry, false, &instead);
    inquiry_answer(inquiry, result, instead ? instead : error);
}

static bool serve(Visit *visit, GError **unused)
{
    Inquiry *inquiry = visit->inquiry;
    peer_work(visit->peer, inquiry->route->protocol == STREAM);
    g_autoptr(GError) error = g_steal_pointer(&inquiry->failure);
    g_autoptr(json_t) result = !error && read_body(inquiry, &error) && enter(inquiry, &error)
                                   ? inquiry->route->answer(inquiry, &error)
                                   : NULL;
    answer(inquiry, result, error);
    return true;
}

static bool check(Inquiry *inquiry, const char *what, GError **error)
{
    Visit *visit = inquiry->visit;
    HttpRequest *request = visit->request;
    const E2bRoute *route = inquiry->route;
    if (!guard_check_host(visit, error) ||
        !(inquiry->query = route_query(request->target, NULL, error)) ||
        !(route->protocol == CONTROL ? e2b_check_key : e2b_check_token)(inquiry, error) ||
        !peer_begin(visit->peer, &visit->pass, error))
        return false;
    if (what)
        return fail_unsupported(error, "%s", what);
    const char *id = json_get_string(visit->named, "sandbox");
    if (id && g_uuid_string_is_valid(id))
        visit->workspace_id = g_strdup(id);
    request->is_streamed = route->take != NULL;
    request->body_max = route->take                  ? TRANSFER_BYTES_MAX
                        : route->protocol == CONTROL ? BODY_MAX
                                                     : BULK_MAX;
    if (request->length > request->body_max)
        return fail(error, ERROR_TOO_LARGE, "this request's body can have %zu bytes",
                    request->body_max);
    return route->protocol == CONTROL ||
           (check_encoding(inquiry, error) && e2b_check_user(inquiry, error));
}

bool e2b_admit(Visit *visit)
{
    const char *what = NULL;
    const E2bRoute *route = find_route(visit, &what);
    if (!route)
        return false;
    Inquiry *inquiry = visit->inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){visit,
                         route,
                         {route->method, route->path, NEEDS_TOKEN, serve},
                         .status = route->status ? route->status : 200,
                         .headers = headers_new()};
    visit->page = &inquiry->page;
    g_autoptr(GError) error = NULL;
    if (!check(inquiry, what, &error))
        inquiry_answer(inquiry, NULL, error);
    return true;
}

/* A client that is sending a file reads no answer until it has done, so after a failure the rest is
 * thrown away. One that is typing may never have done, and is answered at once. */
bool e2b_take_piece(Visit *visit, const void *piece, size_t size)
{
    Inquiry *inquiry = visit->inquiry;
    bool is_typing = inquiry->route->protocol == STREAM;
    inquiry->taken += size;
    if (inquiry->taken > visit->request->body_max || flag_is_raised(visit->request->hangup_fd))
        return false;
    if (inquiry->failure)
        return true;
    peer_work(visit->peer, is_typing);
    /* Typing must not thaw a sandbox that has been paused since the last piece. */
    if (is_typing)
        g_clear_pointer(&inquiry->term, json_decref);
    bool is_taken = enter(inquiry, &inquiry->failure) &&
                    inquiry->route->take(inquiry, piece, size, &inquiry->failure);
    peer_rest(visit->peer);
    if (is_taken || !is_typing)
        return true;
    inquiry_begin(inquiry);
    answer(inquiry, NULL, inquiry->failure);
    return false;
}

void e2b_finish(Visit *visit)
{
    g_autofree Inquiry *inquiry = g_steal_pointer(&visit->inquiry);
    if (!inquiry)
        return;
    if (inquiry->state)
        inquiry->free_state(inquiry->state);
    json_decref(inquiry->query);
    json_decref(inquiry->body);
    json_decref(inquiry->term);
    g_hash_table_unref(inquiry->headers);
    g_clear_error(&inquiry->failure);
}
