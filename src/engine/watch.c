#include "engine/watch.h"

#include "base/ids.h"
#include "sandbox/entries.h"
#include "wire/scope.h"

typedef struct {
    Archive archive;
    char *path;
} Watch;

static void watch_free(void *data)
{
    g_autofree Watch *watch = data;
    archive_clear(&watch->archive);
    g_free(watch->path);
}

static void keep(void *data)
{
    g_autoptr(Feed) feed = data;
    Watch *watch = feed->source;
    Archive *archive = &watch->archive;
    GError *error = NULL;
    archive->wait = (Wait){NO_DEADLINE, feed->stop};
    for (json_t *change; (change = entry_next_change(archive, watch->path, &error));) {
        const json_t *entry = json_object_get(change, "entry");
        feed_post(feed, "watch.change", change,
                  json_string_length(json_object_get(change, "name")) +
                      json_string_length(json_object_get(entry, "path")) +
                      json_string_length(json_object_get(entry, "target")));
        while (!feed_has_room(feed) && io_wait(feed->moved, POLLIN, &archive->wait))
            continue;
    }
    close_fd(&archive->fd);
    feed_end(feed, NULL, error);
}

Feed *watch_start(const Lease *lease, const Caller *caller, const char *path, bool is_recursive,
                  GError **error)
{
    g_autoptr(Feed) feed = feed_new(FEED_WATCH, lease->workspace, caller, error);
    if (!feed)
        return NULL;
    Watch *watch = feed->source = g_new(Watch, 1);
    *watch = (Watch){{.fd = -1}, g_strdup(path)};
    feed->free_source = watch_free;
    if (!entry_watch(lease->box->sandbox, path, is_recursive, &caller->wait, &watch->archive,
                     error)) {
        feed_close(feed);
        return NULL;
    }
    g_autofree char *id = id_new();
    feed_launch(feed, json_pack("{ss so}", "id", id, "path", json_text(path)), keep);
    return g_steal_pointer(&feed);
}
