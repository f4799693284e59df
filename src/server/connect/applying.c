#include "server/connect/applying.h"

#include <sys/file.h>

#include "engine/draft.h"
#include "repo/apply.h"
#include "repo/shipment.h"
#include "repo/trees.h"
#include "server/connect/known.h"
#include "server/connect/uploading.h"
#include "wire/scope.h"

#define OR_INTO ", or name a folder with --into"

typedef struct {
    const Line *line;
    CaptureRequest place;
    json_t *outcome;
} Applying;

static GPtrArray *find_moved_on(const Applying *applying, const Shipment *shipment, GError **error)
{
    g_autoptr(Capture) capture = capture_folder(&applying->place, error);
    const Git *git = capture ? &capture->worktree->git : NULL;
    return git && git_run(git, STRV("index-pack", "--stdin"),
                          &(GitIo){.input_file = shipment->outline_pack}, error)
               ? tree_compare(git, shipment->outline, capture->tree, false, error)
               : NULL;
}

static bool talk(Courier *courier, void *data, GError **error)
{
    Applying *applying = data;
    const CaptureRequest *place = &applying->place;
    g_autoptr(Shipment) shipment = shipment_receive(courier, place->scratch, error);
    auto_close int lock = shipment ? folder_open(place->folder, error) : -1;
    if (lock < 0)
        return false;
    flock(lock, LOCK_EX); /* Two workspaces must not merge into one folder at once. */
    g_autoptr(GPtrArray) moved_on =
        shipment->outline ? find_moved_on(applying, shipment, error) : NULL;
    if (shipment->outline && !moved_on)
        return false;
    ApplyRequest request = {place->folder,  place->variables, applying->line->caller->umask,
                            place->scratch, place->wait,      place->state};
    g_autoptr(GPtrArray) changes = apply_parcel(&request, shipment->parcel, error);
    if (!changes)
        return false;
    applying->outcome = draft_describe_applied(changes, moved_on);
    return courier_say(courier, json_pack("{si}", "applied", (int)changes->len), error);
}

static char *choose_folder(const Line *line, const json_t *status, const char *into,
                           CaptureRequest request, GError **error)
{
    const char *name = json_get_string(status, "workspace_name");
    if (into) {
        const char *here = line->caller->folder;
        g_autofree char *named = g_canonicalize_filename(into, here ? here : "/");
        request.folder = named;
        return capture_find_root(&request, error);
    }
    if (json_get_flag(status, "uploaded"))
        return known_folder_of(line, status, OR_INTO, error);
    fail(error, ERROR_CONFLICT,
         "%s did not begin from a folder of yours. Use `paddock %s %s`" OR_INTO, name,
         json_get_string(status, "remote") ? "push" : "diff", name);
    return NULL;
}

json_t *applying_apply(const Line *line, const json_t *params, const char *folder, GError **error)
{
    const Caller *caller = line->caller;
    g_autofree char *into = json_to_bytes(json_object_get(params, "into"));
    g_autofree char *version = git_version(&caller->wait, error);
    g_autoptr(json_t) status = version ? uploading_look_up(line, params, folder, error) : NULL;
    g_autoptr(Scratch) scratch = status ? known_scratch(line, error) : NULL;
    if (!scratch)
        return NULL;
    g_autofree char *state = path_real(line->state);
    Applying applying = {line,
                         {.variables = caller_variables(caller),
                          .state = state,
                          .scratch = scratch->path,
                          .wait = &caller->wait,
                          .needs_no_pack = true}};
    g_autofree char *root = choose_folder(line, status, into, applying.place, error);
    if (!root)
        return NULL;
    applying.place.folder = root;

    g_autoptr(json_t) asked = json_copy((json_t *)params);
    json_object_del(asked, "into");
    json_object_set(asked, "workspace", json_object_get(status, "workspace_id"));
    json_t *after = line_call(line, "draft.deliver", asked, NULL, talk, &applying, error);
    g_autoptr(json_t) outcome = applying.outcome;
    if (!after) {
        if (outcome)
            fail_prefix(error, "the draft was applied, but the server could not record that");
        return NULL;
    }
    json_object_set_new(after, "folder", json_text(root));
    json_object_set_new(outcome, "workspace", after);
    return g_steal_pointer(&outcome);
}
