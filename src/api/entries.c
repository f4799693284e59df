#include "sandbox/entries.h"

#include "api/handlers.h"
#include "engine/offer.h"
#include "engine/watch.h"
#include "wire/scope.h"

static json_t *describe(const Call *call, const Lease *lease, const char *path, GError **error)
{
    json_int_t depth = json_get_integer(call->params, "depth");
    return entry_describe(lease->box->sandbox, path, (guint32)MIN(depth, G_MAXUINT32),
                          &call->caller->wait, error);
}

json_t *handle_file_stat(const Call *call, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease = call_lease_for_path(call, SANDBOX_GUEST, &path, error);
    return lease ? describe(call, lease, path, error) : NULL;
}

json_t *handle_file_put(const Call *call, GError **error)
{
    const Caller *caller = call->caller;
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease = call_lease_for_path(call, SANDBOX_GUEST, &path, error);
    if (!lease)
        return NULL;
    auto_close int fd = offer_stream(caller, STREAM_WRITE, "the file", error);
    if (fd < 0)
        return NULL;
    guint64 size;
    return entry_write(lease->box->sandbox, path, fd, &caller->wait, &size, error)
               ? json_pack("{so sI}", "path", json_text(path), "size", (json_int_t)size)
               : NULL;
}

json_t *handle_file_make_folder(const Call *call, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease = call_lease_for_path(call, SANDBOX_GUEST, &path, error);
    g_autoptr(GError) cause = NULL;
    if (!lease)
        return NULL;
    bool is_made = entry_make_folder(lease->box->sandbox, path, &call->caller->wait, &cause);
    json_t *result = is_made || error_is(cause, ERROR_CONFLICT) || fail_with(error, &cause)
                         ? describe(call, lease, path, error)
                         : NULL;
    json_object_set_new(result, "made", json_boolean(is_made));
    return result;
}

json_t *handle_file_move(const Call *call, GError **error)
{
    g_autofree char *path = NULL, *to = call_path(call, "to", error);
    g_autoptr(Lease) lease = to ? call_lease_for_path(call, SANDBOX_GUEST, &path, error) : NULL;
    return lease && entry_move(lease->box->sandbox, path, to, &call->caller->wait, error)
               ? describe(call, lease, to, error)
               : NULL;
}

json_t *handle_file_remove(const Call *call, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease = call_lease_for_path(call, SANDBOX_GUEST, &path, error);
    return lease && entry_remove(lease->box->sandbox, path, &call->caller->wait, error)
               ? json_object()
               : NULL;
}

json_t *handle_watch_start(const Call *call, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease = call_lease_for_path(call, SANDBOX_GUEST, &path, error);
    g_autoptr(Feed) feed = lease ? watch_start(lease, call->caller, path,
                                               json_get_flag(call->params, "recursive"), error)
                                 : NULL;
    return feed ? json_deep_copy(feed->about) : NULL;
}

static Feed *find_watch(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return feed_find(workspace, FEED_WATCH, json_get_string(call->params, "watch"), error);
}

json_t *handle_watch_follow(const Call *call, GError **error)
{
    g_autoptr(Feed) feed = find_watch(call, error);
    g_autoptr(Follower) follower = feed ? feed_join(feed) : NULL;
    return follower ? follower_run(follower, call->caller, error) : NULL;
}

json_t *handle_watch_take(const Call *call, GError **error)
{
    g_autoptr(Feed) feed = find_watch(call, error);
    return feed ? feed_take(feed, error) : NULL;
}

json_t *handle_watch_stop(const Call *call, GError **error)
{
    g_autoptr(Feed) feed = find_watch(call, error);
    if (feed)
        feed_close(feed);
    return feed ? json_object() : NULL;
}
