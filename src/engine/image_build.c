#include "engine/image_build.h"

#include <stdio.h>
#include <sys/stat.h>

#include "engine/command.h"
#include "engine/probes.h"
#include "engine/throwaway.h"
#include "rootfs/import.h"
#include "wire/jail_protocol.h"

extern const char data_standard_image[];

#define DEBIAN_RELEASE "bookworm"
/* This machine's own mirror if it runs Debian, and otherwise the one that debootstrap knows. */
#define FIND_DEBIAN                                                                                \
    "apt-get indextargets --format '$(REPO_URI)' 'Label: Debian';"                                 \
    "sed -n 's/^DEF_MIRROR=//p' \"$(command -v debootstrap)\""
/* In a container, debootstrap neither mounts nor makes devices. */
#define FIRST_STAGE                                                                                \
    "PATH=$PATH:/usr/sbin container=lxc debootstrap --foreign --force-check-gpg "                  \
    "--variant=minbase " DEBIAN_RELEASE " " IMPORTED_ROOT " \"$0\""
#define SECOND_STAGE "container=lxc /debootstrap/debootstrap --second-stage"

typedef struct {
    Engine *engine;
    const Caller *caller;
    const json_t *params;
    Scratch *scratch;
    char *folder, *root;
    json_t *description;
    GHashTable *programs;
} Making;

static void making_clear(Making *making)
{
    scratch_free(making->scratch);
    g_free(making->folder);
    g_free(making->root);
    json_decref(making->description);
    g_clear_pointer(&making->programs, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Making, making_clear)

static bool begin(Making *making, const char *name, GError **error)
{
    making->scratch = image_check_name(making->engine, making->caller, name, error)
                          ? scratch_new(making->engine->scratch, error)
                          : NULL;
    if (!making->scratch)
        return false;
    making->folder = g_build_filename(making->scratch->path, "image", NULL);
    making->root = g_build_filename(making->folder, IMAGE_ROOT, NULL);
    making->description = json_object();
    making->programs = string_map_new();
    return folder_make(making->folder, error);
}

/* In the image, or beside it with the host's tools. */
static Throwaway *start_builder(const Making *making, bool in_image, const json_t *params,
                                GError **error)
{
    Builder builder = {in_image ? making->root : NULL, making->description, making->programs};
    OriginOptions options = {
        .is_empty = true, .provider = "native", .params = params, .builder = &builder};
    return throwaway_start(making->engine, making->caller, &options, error);
}

/* Both of its outputs are in the outcome's `output`. */
static bool run(const Making *making, Throwaway *builder, const char *const *argv, Outcome *outcome,
                GError **error)
{
    return command_run(builder->box, making->caller,
                       &(Command){.argv = argv, .merges_output = true}, outcome, error);
}

/* Moves what a builder with the host's tools has made. Nothing in it runs any more by then. */
static bool take_root(const Making *making, Throwaway *builder, GError **error)
{
    g_autofree char *made =
        g_build_filename(builder->box->folder, JAIL_FILES, LAYER_PROJECT, IMPORTED_ROOT, NULL);
    throwaway_stop(builder);
    struct stat status;
    if (rename(made, making->root) < 0 || lstat(making->root, &status) < 0)
        return fail_errno(error, "cannot keep the image's files");
    return S_ISDIR(status.st_mode) || fail(error, ERROR_FAILED, "the image's root is not a folder");
}

typedef struct {
    const Making *making;
    const Box *box;
} Asking;

static GString *ask_image(void *data, const char *script)
{
    const Asking *asking = data;
    return box_output(asking->box, STRV("/bin/sh", "-c", script), &asking->making->caller->wait,
                      NULL);
}

/* After every step, since any may install a package manager or give one another source. */
static bool learn_mirrors(const Making *making, GError **error)
{
    g_autoptr(json_t) params = json_pack("{sb}", "no_network", true);
    g_autoptr(Throwaway) builder = start_builder(making, true, params, error);
    if (!builder)
        return false;
    json_object_set_new(making->description, "mirrors",
                        probes_ask(ask_image, &(Asking){making, builder->box}));
    throwaway_stop(builder);
    return true;
}

/* Before anything of the caller's goes in. An image names its own mirrors, so a team could
 * otherwise name any private host as one. */
static void vouch_for_mirrors(const Making *making)
{
    if (making->caller->role == ROLE_OPERATOR ||
        json_object_get(making->description, IMAGE_VOUCHED))
        return;
    json_t *vouched = json_array(), *mirrors = json_object_get(making->description, "mirrors");
    for (void *each = json_object_iter(mirrors); each; each = json_object_iter_next(mirrors, each))
        json_array_extend(vouched, json_object_iter_value(each));
    json_object_set_new(making->description, IMAGE_VOUCHED, vouched);
}

json_t *image_import(Engine *engine, const Caller *caller, const char *name, GError **error)
{
    g_auto(Making) making = {engine, caller};
    if (!begin(&making, name, error))
        return NULL;
    vouch_for_mirrors(&making);
    g_autofree char *programs = program_folder();
    g_hash_table_insert(making.programs, g_strdup("paddockd"),
                        g_build_filename(programs, "paddockd", NULL));
    g_autoptr(json_t) params = json_pack("{sb}", "no_network", true);
    g_autoptr(Throwaway) builder = start_builder(&making, false, params, error);
    Outcome outcome = {0};
    if (!builder ||
        !run(&making, builder, STRV(SANDBOX_PROGRAMS "/paddockd", "unpack"), &outcome, error))
        return NULL;
    if (outcome.status) {
        g_autofree char *said = g_strstrip(excerpt_text(&outcome.output));
        fail(error, ERROR_CONFLICT, "cannot import it: %s", *said ? said : "unpacking was ended");
        return NULL;
    }
    g_autoptr(GString) variables =
        box_output(builder->box, STRV("cat", IMPORTED_VARIABLES), &caller->wait, error);
    if (!variables || !take_root(&making, builder, error))
        return NULL;
    json_object_set_new(making.description, "variables", json_loads(variables->str, 0, NULL));
    return learn_mirrors(&making, error)
               ? image_publish(engine, caller, name, making.folder, making.description, error)
               : NULL;
}

static bool fail_step(const char *script, const Outcome *outcome, GError **error)
{
    return fail(error, ERROR_CONFLICT,
                "no image was made, because the step \"%.*s\" ended with status %d",
                (int)strcspn(script, "\n"), script, outcome->status);
}

static bool run_step(const Making *making, const char *script, GError **error)
{
    g_autoptr(Throwaway) builder = start_builder(making, true, making->params, error);
    Outcome outcome = {0};
    if (!builder || !run(making, builder, STRV("/bin/sh", "-ec", script), &outcome, error))
        return false;
    throwaway_stop(builder);
    return outcome.status ? fail_step(script, &outcome, error) : learn_mirrors(making, error);
}

static bool bootstrap(const Making *making, GError **error)
{
    const Caller *caller = making->caller;
    g_auto(HostProbe) probe = host_probe_new(making->engine->state, caller_variables(caller), NULL);
    const char *path = g_environ_getenv(probe.variables, "PATH");
    g_autofree char *debootstrap = program_find("debootstrap", path);
    g_autofree char *mirror =
        debootstrap ? host_probe_url(&probe, FIND_DEBIAN, &caller->wait) : NULL;
    if (!mirror)
        return fail(
            error, ERROR_NOT_FOUND,
            "the standard image is made with debootstrap. Install the packages debootstrap and "
            "debian-archive-keyring, or import an image with `paddock image import`");
    g_autofree char *micromamba = program_find("micromamba", path);
    if (micromamba)
        g_hash_table_insert(making->programs, g_strdup("micromamba"), path_real(micromamba));

    json_object_set_new(making->description, "mirrors", json_pack("{s[s]}", "apt", mirror));
    g_autoptr(Throwaway) builder = start_builder(making, false, making->params, error);
    Outcome outcome = {0};
    if (!builder ||
        !run(making, builder, STRV("/bin/sh", "-c", FIRST_STAGE, mirror), &outcome, error))
        return false;
    return outcome.status
               ? fail_step("debootstrap", &outcome, error)
               : take_root(making, builder, error) && run_step(making, SECOND_STAGE, error);
}

static bool follow_recipe(const Making *making, GError **error)
{
    g_auto(GStrv) steps = g_strsplit(data_standard_image, "\n\n", -1);
    bool is_well = bootstrap(making, error);
    /* The first paragraph is about the file. */
    for (char **step = steps + 1; is_well && *step; step++)
        is_well = run_step(making, *step, error);
    return is_well;
}

static bool copy_base(const Making *making, const char *name, GError **error)
{
    g_autoptr(Image) base = image_open_named(making->engine, making->caller, name, error);
    return base && json_object_update(making->description, base->description) == 0 &&
           folder_copy(base->root, making->root, &making->caller->wait, error);
}

json_t *image_build(Engine *engine, const Caller *caller, const ImageRequest *request,
                    GError **error)
{
    g_auto(Making) making = {engine, caller, request->params};
    bool is_well =
        begin(&making, request->name, error) &&
        (request->base ? copy_base(&making, request->base, error) : follow_recipe(&making, error));
    if (is_well)
        vouch_for_mirrors(&making);
    for (const char *const *script = request->setup; is_well && script && *script; script++)
        is_well = run_step(&making, *script, error);
    return is_well ? image_publish(engine, caller, request->name, making.folder, making.description,
                                   error)
                   : NULL;
}
