#include "client/copy.h"

#include <signal.h>
#include <string.h>

#include "client/call.h"
#include "wire/pack.h"
#include "wire/scope.h"
#include "wire/unpack.h"

typedef struct {
    const char *source, *target;
    const char *name; /* What the copy is called if `target` is a folder. */
    bool goes_in;
} Copy;

static bool on_streams(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    const Copy *copy = data;
    auto_archive Archive archive = {.fd = steal_fd(&fds[0]), .wait = wait_forever};
    bool copied = copy->goes_in
                      ? archive_finish_and_confirm(&archive, pack_copy(&archive, copy->source))
                      : unpack_copy(&archive, copy->target, copy->name);
    if (!copied) {
        const char *below =
            path_is_within(archive.path, COPY_LABEL) ? archive.path + strlen(COPY_LABEL) : "";
        return fail_errno(error, "cannot copy %s%s to %s", copy->source, below,
                          *copy->target ? copy->target : ".");
    }
    client_call_signal(call, SIGTERM);
    return true;
}

static bool run(const Client *client, Copy *copy, const char *workspace, GError **error)
{
    g_autofree char *name = g_path_get_basename(copy->source);
    copy->name = name;
    g_autoptr(json_t) params = json_pack("{so so}", "workspace", json_text(workspace), "path",
                                         json_bytes(copy->goes_in ? copy->target : copy->source));
    if (copy->goes_in)
        json_object_set_new(params, "name", json_bytes(name));
    g_autoptr(json_t) result =
        client_call(client, copy->goes_in ? "copy.in" : "copy.out", params,
                    &(CallHooks){.on_streams = on_streams, .data = copy}, error);
    return result != NULL;
}

bool client_copy_in(const Client *client, const char *source, const char *workspace,
                    const char *inside, GError **error)
{
    if (access(source, R_OK) < 0)
        return fail_errno(error, "cannot copy %s", source);
    return run(client, &(Copy){.source = source, .target = inside, .goes_in = true}, workspace,
               error);
}

bool client_copy_out(const Client *client, const char *workspace, const char *inside,
                     const char *target, GError **error)
{
    return run(client, &(Copy){.source = inside, .target = target}, workspace, error);
}
