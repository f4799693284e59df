#include "provider/remote/porter.h"

#include "base/string_sets.h"
#include "provider/native/steps.h"
#include "provider/native/view.h"
#include "wire/station_protocol.h"
#include "wire/tree.h"

#define ANSWER_MAX ((size_t)1 << 20)

/* What a container's runtime or its entry has added to the image's variables. */
static const char *const not_the_images[] = {
    "HOME=",  "HOSTNAME=", "KUBERNETES_", "PWD=",       "OLDPWD=",
    "SHLVL=", "_=",        "TERM=",       "container=", NULL};

typedef struct {
    uint32_t uid, gid, has_network;
    View *view;
} Survey;

static void survey_clear(Survey *survey)
{
    g_hash_table_unref(survey->view);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

static bool ask(const Handover *handover, const Frame *request, Frame *ret, GError **error)
{
    int stream = handover->machine->stream;
    const Wait *wait = handover->wait;
    bool is_answered = frame_send(stream, request, wait) &&
                       (request->type != JAIL_BUILD ||
                        frame_send(stream, &(Frame){.type = JAIL_PREPARED}, wait)) &&
                       frame_receive(stream, ANSWER_MAX, wait, ret);
    if (is_answered && ret->type == JAIL_STARTED) {
        frame_clear(ret);
        is_answered = frame_receive(stream, ANSWER_MAX, wait, ret);
    }
    return is_answered || fail_errno(error, "the guest in the machine did not answer");
}

static bool is_disposable(const Handover *handover)
{
    return handover->account->driver->is_disposable ||
           json_get_flag(handover->record->facts, FACT_DISPOSABLE);
}

static char **image_variables(const char *const *all)
{
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (; *all; all++) {
        const char *const *prefix = not_the_images;
        while (*prefix && !g_str_has_prefix(*all, *prefix))
            prefix++;
        if (!*prefix)
            g_strv_builder_add(kept, *all);
    }
    return g_strv_builder_end(kept);
}

static bool take_survey(const Handover *handover, Survey *survey, GError **error)
{
    const Driver *driver = handover->account->driver;
    auto_frame Frame request = {.type = PORTER_SURVEY}, answer = {0};
    g_auto(GStrv) patterns = view_system_patterns();
    for (char **pattern = patterns; *pattern; pattern++)
        put_string(&request.payload, *pattern);
    /* On a machine that has other work, programs keep their data there. */
    if (!driver->station_folder || is_disposable(handover))
        put_string(&request.payload, "/opt");
    if (!ask(handover, &request, &answer, error))
        return false;
    Reader in = reader_of(&answer.payload);
    uint32_t protocol;
    g_autofree const char **variables = NULL;
    if (answer.type != PORTER_SURVEY || !take_u32(&in, &protocol) || protocol != GUEST_PROTOCOL ||
        !take_u32(&in, &survey->uid) || !take_u32(&in, &survey->gid) ||
        !take_u32(&in, &survey->has_network) || !take_strings(&in, &variables))
        return fail(error, ERROR_FAILED,
                    "the guest in the machine is of another version than this");
    for (const char *path, *link; take_string(&in, &path) && take_string(&in, &link);)
        if (*path == '/' && path_is_plain(path + 1))
            view_add_found(survey->view, MOUNT_BIND_OPTIONAL, path, *link ? link : NULL);
    view_add_own_system(survey->view);
    handover->machine->variables = driver->is_container ? image_variables(variables) : NULL;
    return true;
}

static void describe(Frame *request, const Handover *handover, const Survey *survey)
{
    const MachineSpec *spec = handover->spec;
    const Settings *settings = spec->settings;
    bool is_in_place = request->type == PORTER_SETTLE;
    Buffer *out = &request->payload;
    put_u32(out, survey->uid ? survey->uid : settings->uid_for_root);
    put_u32(out, survey->uid ? survey->gid : settings->uid_for_root);
    /* A station that is dialled over the network needs its interface. */
    put_u32(out, steps_usual_flags(settings) |
                     (handover->account->driver->is_container ? JAIL_CUT_OFF : 0));
    put_u64(out, spec->limits.memory / 2);
    put_strings(out, STRV(NULL));
    for (const char *const *text = STRV(".", "", "", "", spec->project_inside); *text; text++)
        put_string(out, *text);
    if (!is_in_place)
        view_encode(survey->view, out);
    steps_encode_files(out, spec, is_in_place);
    step_encode(out, MOUNT_BIND, STATION_GUEST, SANDBOX_GUEST);
    step_encode(out, MOUNT_BIND_WRITABLE, STATION_HISTORY, SANDBOX_HISTORY);
    step_encode(out, MOUNT_BIND_WRITABLE, STATION_PROGRAMS, SANDBOX_PROGRAMS);
}

/* ERROR_CONFLICT if the machine does not allow it. */
static bool build(const Handover *handover, const Survey *survey, uint32_t type, GError **error)
{
    auto_frame Frame request = {.type = type}, answer = {0};
    describe(&request, handover, survey);
    if (!ask(handover, &request, &answer, error))
        return false;
    /* GUEST_READY has a protocol and whether it diverts, and JAIL_FAILED a stage and an errno. */
    Reader in = reader_of(&answer.payload);
    uint32_t first = 0, second = 0;
    const char *what = "start";
    take_u32(&in, &first);
    take_u32(&in, &second);
    handover->machine->diverts = second;
    if (answer.type == GUEST_READY)
        return true;
    take_string(&in, &what);
    g_autofree char *shown = g_utf8_make_valid(what, (gssize)MIN(strlen(what), 200));
    return fail(error, ERROR_CONFLICT, "could not %s: %s", shown,
                second == ENOSPC && first == STAGE_NAMESPACES ? "limit reached"
                                                              : g_strerror((int)second));
}

/* Either the sandbox is shown to have no route out, or the settings allow it to have one. */
static const char *judge_network(const Handover *handover, const Survey *survey, GError **error)
{
    const Driver *driver = handover->account->driver;
    if (!survey->has_network)
        return ISOLATION_IN_PLACE;
    if (g_str_equal(handover->spec->settings->remote.egress, ISOLATION_UNENFORCED))
        return ISOLATION_UNENFORCED;
    g_autoptr(GError) cause = NULL;
    if (driver->prove_closed && driver->prove_closed(handover->account, handover->record,
                                                     handover->order, handover->wait, &cause))
        return ISOLATION_IN_PLACE;
    if (cause && !error_is(cause, ERROR_FORBIDDEN))
        fail_with(error, &cause);
    else
        fail(error, ERROR_FORBIDDEN,
             "nothing is shown to block this sandbox's network: Paddock's own sandbox cannot be "
             "built in its machine, and %s. To run there all the same, set `egress = unenforced` "
             "under [sandbox]",
             cause ? cause->message : "the provider's block cannot be tried");
    return NULL;
}

/* Returns NULL, with no error, if the machine must be the sandbox. */
static const char *nest(const Handover *handover, const Survey *survey, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (build(handover, survey, JAIL_BUILD, &cause))
        return ISOLATION_NESTED;
    if (!error_is(cause, ERROR_CONFLICT))
        fail_with(error, &cause);
    else if (handover->record->isolation || !is_disposable(handover) || survey->uid != 0)
        fail(error, ERROR_FAILED,
             "cannot build a sandbox in the machine (%s). It needs Linux 5.14 or later, and user "
             "namespaces for the user who logs in",
             cause->message);
    return NULL;
}

/* The network is judged for each sandbox, unless nothing is to run in it. */
static const char *settle(const Handover *handover, const Survey *survey, GError **error)
{
    const char *isolation =
        handover->spec->only_adopts ? ISOLATION_UNENFORCED : judge_network(handover, survey, error);
    return isolation && (build(handover, survey, PORTER_SETTLE, error) ||
                         fail_prefix(error, "cannot set the machine up as a sandbox"))
               ? isolation
               : NULL;
}

bool porter_build(const Handover *handover, GError **error)
{
    Record *record = handover->record;
    g_auto(Survey) survey = {.view = view_new()};
    g_autoptr(GError) cause = NULL;
    if (!take_survey(handover, &survey, error))
        return false;
    bool may_nest = !record->isolation || g_str_equal(record->isolation, ISOLATION_NESTED);
    const char *isolation = may_nest ? nest(handover, &survey, &cause) : NULL;
    if (!isolation && (cause || !(isolation = settle(handover, &survey, &cause))))
        return fail_with(error, &cause);
    handover->machine->isolation = isolation;
    string_replace(&record->isolation, isolation);
    return record_save(record, error);
}
