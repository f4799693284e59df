#include "server/front/visit.h"

#include "http/websocket.h"
#include "server/e2b/e2b.h"
#include "server/front/answer.h"
#include "server/front/bridge.h"
#include "server/front/guard.h"
#include "server/front/peers.h"
#include "server/front/previews.h"
#include "server/front/route.h"

/* Nothing is read of a request, and nothing is told about the routes, before its token is good. */
static bool check(Visit *visit, GError **error)
{
    g_autoptr(GError) astray = NULL;
    route_find(visit, &astray);
    const Page *page = visit->page;
    if (page && page->needs != NEEDS_TOKEN)
        return (page->needs == NEEDS_NOTHING || guard_check_host(visit, error)) &&
               peer_begin(visit->peer, NULL, error);
    if (!guard_check_host(visit, error) || !guard_identify(visit, error) ||
        !peer_begin(visit->peer, &visit->pass, error))
        return false;
    if (astray)
        return fail_with(error, &astray);
    return page || operation_check_role(visit->operation, &visit->caller, error);
}

static void admit(void *data, HttpRequest *request)
{
    Peer *peer = data;
    Visit *visit = peer->visit = g_new(Visit, 1);
    *visit = (Visit){.peer = peer, .request = request, .began = g_get_monotonic_time()};
    guard_note_address(visit);
    if (previews_admit(visit) || e2b_admit(visit))
        return;
    g_autoptr(GError) error = NULL;
    bool is_let_in = check(visit, &error);
    request->body_max = visit->operation && visit->operation->takes_bulk ? BULK_MAX
                        : visit->member                                  ? BODY_MAX
                                                                         : STRANGER_BODY_MAX;
    if (is_let_in && request->length > request->body_max)
        fail(&error, ERROR_TOO_LARGE, "this request's body can have %zu bytes", request->body_max);
    if (error)
        answer_error(visit, error);
}

static void call(Visit *visit)
{
    const Operation *operation = visit->operation;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) params = route_params(visit, &error);
    g_auto(Call) call = {0};
    visit->caller.wait = (Wait){NO_DEADLINE, visit->request->hangup_fd};
    if (!params || !operation_admit(operation, visit->peer->front->engine, &visit->caller, params,
                                    true, &call, &error)) {
        answer_unfit(visit, &call, error);
        return;
    }
    visit->workspace_id = call.row ? g_strdup(call.row->id) : NULL;
    if (operation_passes_streams(operation))
        bridge_call(visit, &call, json_object_get(params, "stdin"));
    else
        answer_call(visit, &call);
}

static void handle(void *data, HttpRequest *request)
{
    Peer *peer = data;
    Visit *visit = peer->visit;
    const Operation *operation = visit->operation;
    peer_work(peer,
              websocket_is_asked_for(request) || (operation && operation->answer == ANSWER_EVENTS));
    g_autoptr(GError) error = NULL;
    if (operation)
        call(visit);
    else if (!visit->page->serve(visit, &error))
        answer_error(visit, error);
    peer_rest(peer);
}

static bool take(void *data, HttpRequest *request, const void *piece, size_t size)
{
    Visit *visit = ((Peer *)data)->visit;
    return (visit->inquiry ? e2b_take_piece : previews_take_piece)(visit, piece, size);
}

static void measure(const Visit *visit, unsigned status)
{
    Served served = {
        .status = status,
        .microseconds = g_get_monotonic_time() - visit->began,
        .address = visit->address,
        .team = visit->member ? visit->member->team_name : NULL,
        .user = visit->member ? visit->member->name : NULL,
        .workspace_id = visit->workspace_id,
        .code = visit->code,
    };
    if (visit->operation) {
        served.method = visit->operation->method;
        served.route = visit->operation->path;
    } else if (visit->page) {
        served.method = visit->page->method;
        served.route = visit->page->path;
    }
    meters_add(visit->peer->front->meters, &served);
}

static void finish(void *data, HttpRequest *request)
{
    Peer *peer = data;
    g_autofree Visit *visit = g_steal_pointer(&peer->visit);
    if (!visit)
        return;
    measure(visit, request->status);
    preview_proxy_free(visit->proxy);
    e2b_finish(visit);
    peer_finish(peer);
    caller_clear(&visit->caller);
    member_free(visit->member);
    g_free(visit->pass.hash);
    json_decref(visit->named);
    g_free(visit->workspace_id);
}

/* The peer's own deadlines are the only ones. */
const HttpService visit_service = {G_MAXSIZE, 0, admit, handle, finish, take};
