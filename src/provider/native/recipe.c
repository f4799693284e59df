#include "provider/native/recipe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "provider/native/steps.h"
#include "wire/jail_protocol.h"
#include "wire/scope.h"

/* `tail` begins with this many paths on the host, for two layers and an image. Then come the
 * project's place inside, and the steps. */
#define ROOTS 3

static uint32_t flags_for(const MachineSpec *spec, const Layout *layout)
{
    return steps_usual_flags(spec->settings) | (spec->is_builder ? JAIL_BUILDER : 0) |
           (owner_writes_as_root(spec) ? JAIL_NO_SET_ID : 0) |
           (spec->image && !layout->root_is_layer ? JAIL_IMAGE_IN_PLACE : 0);
}

Recipe *recipe_new(const MachineSpec *spec, const Tools *tools, Layout layout)
{
    Recipe *recipe = g_atomic_rc_box_new(Recipe);
    *recipe = (Recipe){
        owner_of_sandboxes(spec->settings),
        layout,
        spec->limits,
        g_str_equal(spec->settings->streams, "pass"),
        .may_be_spare =
            !spec->shares->len && !spec->is_builder && (!spec->image || layout.root_is_layer),
    };
    Buffer *head = &recipe->head, *tail = &recipe->tail;
    put_u32(head, recipe->owner.uid);
    put_u32(head, recipe->owner.gid);
    put_u32(head, flags_for(spec, &layout));
    /* No kill gives back what is left in there, so it must not be able to hold all. */
    put_u64(head, spec->limits.memory / 2);

    g_autofree char *copy = g_build_filename(spec->folder, JAIL_ROOT, NULL);
    const char *root = spec->is_builder || layout.root_is_layer ? spec->image : copy;
    put_string(tail, layout.project_is_layer ? spec->layer : "");
    put_string(tail, layout.project_is_layer && spec->prepared ? spec->prepared : "");
    put_string(tail, spec->image ? root : "");
    put_string(tail, spec->project_inside);
    steps_encode(tail, spec, tools ? &tools->steps : NULL);
    return recipe;
}

Recipe *recipe_ref(Recipe *recipe)
{
    return g_atomic_rc_box_acquire(recipe);
}

static void recipe_clear(void *data)
{
    Recipe *recipe = data;
    buffer_clear(&recipe->head);
    buffer_clear(&recipe->tail);
}

void recipe_unref(Recipe *recipe)
{
    if (recipe)
        g_atomic_rc_box_release_full(recipe, recipe_clear);
}

static bool same_bytes(const Buffer *a, const Buffer *b)
{
    return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

/* The owner and the layout are in the bytes. The disk is the warden's business. */
bool recipe_equal(const Recipe *a, const Recipe *b)
{
    return same_bytes(&a->head, &b->head) && same_bytes(&a->tail, &b->tail) &&
           a->passes_fds == b->passes_fds && a->limits.cpus == b->limits.cpus &&
           a->limits.memory == b->limits.memory && a->limits.processes == b->limits.processes;
}

void recipe_encode(const Recipe *recipe, const char *folder, const Cgroup *cgroup, Buffer *out)
{
    g_auto(GStrv) entrances = cgroup_entrances(cgroup);
    put_bytes(out, recipe->head.data, recipe->head.size);
    put_strings(out, (const char *const *)entrances);
    put_string(out, folder);
    put_bytes(out, recipe->tail.data, recipe->tail.size);
    steps_encode_cgroup(out, cgroup);
}

/* Root passes through folders that stop its jail, so for root a change to those would not show. */
static void put_way(Buffer *out, const char *path)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/')) && slash > above;) {
        struct stat status = {0};
        *slash = '\0';
        stat(above, &status);
        put_u32(out, status.st_mode);
        put_u32(out, status.st_uid);
        put_u32(out, status.st_gid);
    }
}

static void put_identity(Buffer *out, const char *path, bool with_way)
{
    struct stat status = {0};
    if (with_way)
        put_way(out, path);
    stat(path, &status);
    put_u64(out, status.st_dev);
    put_u64(out, status.st_ino);
    put_u64(out, (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec);
}

static Buffer identify_files(const Recipe *recipe)
{
    Buffer files = {0};
    Reader in = reader_of(&recipe->tail);
    const char *source, *target;
    bool is_root = geteuid() == 0;
    for (int i = 0; i < ROOTS && take_string(&in, &source); i++)
        put_identity(&files, source, is_root);
    take_string(&in, &target);
    for (uint32_t kind;
         take_u32(&in, &kind) && take_string(&in, &source) && take_string(&in, &target);)
        if (kind == MOUNT_BIND || kind == MOUNT_BIND_OPTIONAL || kind == MOUNT_HIDE)
            put_identity(&files, kind == MOUNT_HIDE ? target : source, is_root);
    return files;
}

Footing footing_take(const Recipe *recipe)
{
    int mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    return (Footing){identify_files(recipe), mounts};
}

bool footing_holds(Footing *footing, const Recipe *recipe)
{
    auto_buffer Buffer files = identify_files(recipe);
    /* The kernel tells of a change only once. */
    if (poll(&(struct pollfd){footing->mounts, POLLPRI, 0}, 1, 0) != 0)
        close_fd(&footing->mounts);
    return footing->mounts >= 0 && same_bytes(&files, &footing->files);
}

void footing_clear(Footing *footing)
{
    buffer_clear(&footing->files);
    close_fd(&footing->mounts);
}
