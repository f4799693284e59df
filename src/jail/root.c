#include "jail/root.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "jail/check.h"
#include "jail/mounts.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define DEVICE (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

/* The new root is built on top of the host's /tmp, which is our working folder meanwhile. Paths
 * in it are the absolute ones less their first slash. */
#define STAGING "/tmp"

static const char *const devices[] = {
    "/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero",
};

static const struct {
    const char *source, *target;
} links[] = {
    {"/proc/self/fd", "dev/fd"},       {"/proc/self/fd/0", "dev/stdin"},
    {"/proc/self/fd/1", "dev/stdout"}, {"/proc/self/fd/2", "dev/stderr"},
    {"pts/ptmx", "dev/ptmx"},
};

static const struct {
    const char *name, *target;
} own_folders[] = {
    {LAYER_PROJECT, SANDBOX_PROJECT}, /* First. The plan may put it in a folder there. */
    {LAYER_HOME, SANDBOX_HOME},
    {LAYER_VAR_TMP, "/var/tmp"},
};

Sources root_open_sources(Plan *plan)
{
    for (Step *step = plan->steps; step < plan->steps_end; step++) {
        if (step->kind == MOUNT_BIND || step->kind == MOUNT_BIND_OPTIONAL)
            step->mount = mount_copy(AT_FDCWD, step->source, READ_ONLY);
        if (step->kind == MOUNT_BIND_WRITABLE)
            step->mount = mount_copy(AT_FDCWD, step->source, WRITABLE);
        if (step->kind == MOUNT_BIND || step->kind == MOUNT_BIND_WRITABLE)
            check(step->mount, STAGE_MOUNTS, "bind", step->source);
        if (step_is_share(step) && step->mount < 0)
            step->mount = mount_share(step);
    }
    auto_close int parent = open_folder(AT_FDCWD, plan->folder);
    bool image_is_lower = *plan->image && !(plan->flags & JAIL_IMAGE_IN_PLACE);
    int lowest = *plan->lowest ? open_folder(AT_FDCWD, plan->lowest) : -1;
    bool is_prepared = image_is_lower && lowest >= 0 && faccessat(lowest, JAIL_ROOT, F_OK, 0) == 0;
    return (Sources){
        .files = open_folder(parent, JAIL_FILES),
        .work = *plan->lower ? open_folder(parent, JAIL_OVERLAY_WORK) : -1,
        .lower = *plan->lower ? open_folder(AT_FDCWD, plan->lower) : -1,
        .lowest = lowest,
        .tmp = check(mount_copy(parent, JAIL_TMP, WRITABLE), STAGE_MOUNTS, "bind", "/tmp"),
        .image = *plan->image ? open_folder(AT_FDCWD, plan->image) : -1,
        .image_prepared = is_prepared ? open_folder(lowest, JAIL_ROOT) : -1,
        .image_changes = image_is_lower ? open_folder(parent, JAIL_ROOT) : -1,
        .image_work = image_is_lower ? open_folder(parent, JAIL_ROOT_WORK) : -1,
    };
}

static void write_text(const char *path, const char *text)
{
    point_make(path, S_IFREG, NULL, STAGE_MOUNTS);
    auto_close int fd = check(open(path, O_WRONLY | O_CLOEXEC), STAGE_MOUNTS, "open", path);
    check(io_write(fd, text, strlen(text), &wait_forever) ? 0 : -1, STAGE_MOUNTS, "write", path);
}

/* Writable until the steps are done, since some may mount inside it. */
static int mount_empty(const char *target)
{
    mount_new("tmpfs", target, MS_NOSUID | MS_NODEV, "mode=755", STAGE_MOUNTS);
    return open_folder(AT_FDCWD, target);
}

/* What we cannot reach, the sandbox cannot. Any other failure leaves that in doubt. */
static bool is_folder_in_reach(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP)
        jail_fail(STAGE_MOUNTS, "hide", path);
    return false;
}

static void run_step(Step *step)
{
    switch (step->kind) {
    case MOUNT_LINK:
        point_make(step->target, S_IFLNK, step->source, STAGE_MOUNTS);
        break;
    case MOUNT_TEXT:
        write_text(step->target, step->source);
        break;
    case MOUNT_HIDE:
        if (is_folder_in_reach(step->target))
            step->mount = mount_empty(step->target);
        break;
    case MOUNT_EMPTY:
        step->mount = mount_empty(step->target);
        break;
    case MOUNT_COVER:
        mount_attach(mount_copy(AT_FDCWD, step->source + 1, READ_ONLY), step->target, STAGE_MOUNTS);
        break;
    default:
        if (step->mount >= 0 && !step_is_share(step))
            mount_attach(step->mount, step->target, STAGE_MOUNTS);
    }
}

/* It covers a folder of the host's tree, in our namespace alone, and goes away with that tree. The
 * layers are named by descriptor because our new uid may not be able to walk to them. */
static void stack_layers(int lowest, int lower, int upper, int work)
{
    char options[256], below[32] = "";
    if (lowest >= 0)
        snprintf(below, sizeof below, ":/proc/self/fd/%d", lowest);
    snprintf(options, sizeof options,
             "lowerdir=/proc/self/fd/%d%s,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,"
             "userxattr,volatile",
             lower, below, upper, work);
    check(mount("overlay", STAGING, "overlay", MS_NOSUID | MS_NODEV, options), STAGE_OVERLAY,
          "mount", "overlayfs");
}

static void populate_dev(const Plan *plan)
{
    char options[64];
    snprintf(options, sizeof options, "mode=1777,size=%" PRIu64, plan->shared_memory);
    auto_close int dev = *plan->image ? mount_empty("dev") : -1;
    mount_new("tmpfs", "dev/shm", MS_NOSUID | MS_NODEV, options, STAGE_MOUNTS);
    mount_new("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0620,max=256",
              STAGE_MOUNTS);
    for (size_t i = 0; i < COUNT(devices); i++)
        mount_attach(mount_copy(AT_FDCWD, devices[i], DEVICE), devices[i] + 1, STAGE_MOUNTS);
    for (size_t i = 0; i < COUNT(links); i++)
        point_make(links[i].target, S_IFLNK, links[i].source, STAGE_MOUNTS);
    if (dev >= 0)
        mount_restrict(dev, READ_ONLY, "dev");
}

static void attach_share(const Plan *plan, const Step *share)
{
    const Step *outer = plan->steps;
    while (outer < share && !(step_is_share(outer) && path_is_within(share->target, outer->target)))
        outer++;
    if (outer < share)
        mount_attach_as_is(share->mount, share->target);
    else
        mount_attach(share->mount, share->target, STAGE_SHARES);
}

static void populate(Plan *plan, const Sources *sources, const int *own_mounts)
{
    mount_attach(sources->tmp, "tmp", STAGE_MOUNTS);
    mount_new("proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL, STAGE_PROC);
    populate_dev(plan);
    for (Step *step = plan->steps; step < plan->steps_end; step++)
        run_step(step);
    for (size_t i = 0; i < COUNT(own_folders); i++)
        mount_attach(own_mounts[i], (i ? own_folders[i].target : plan->project) + 1, STAGE_MOUNTS);
    for (const Step *step = plan->steps; step < plan->steps_end; step++)
        if (step_is_share(step))
            attach_share(plan, step);
    for (const Step *step = plan->steps; step < plan->steps_end; step++)
        if (step->kind == MOUNT_ALIAS)
            mount_attach(mount_copy(AT_FDCWD, step->source + 1, 0), step->target, STAGE_MOUNTS);
    for (const Step *step = plan->steps; step < plan->steps_end; step++)
        if ((step->kind == MOUNT_HIDE || step->kind == MOUNT_EMPTY) && step->mount >= 0)
            mount_restrict(step->mount, READ_ONLY, step->target);
}

static void mount_root(const Sources *sources, int image_in_place)
{
    if (sources->image < 0)
        check(mount("tmpfs", STAGING, "tmpfs", 0, "mode=755"), STAGE_MOUNTS, "mount", "the root");
    else if (sources->image_prepared >= 0)
        stack_layers(sources->image, sources->image_prepared, sources->image_changes,
                     sources->image_work);
    else if (sources->image_changes >= 0)
        stack_layers(-1, sources->image, sources->image_changes, sources->image_work);
    else
        check(move_mount(image_in_place, "", AT_FDCWD, STAGING, MOVE_MOUNT_F_EMPTY_PATH),
              STAGE_MOUNTS, "mount", "the image");
    check(chdir(STAGING), STAGE_MOUNTS, "enter", "the root");
}

void root_build(Plan *plan, const Sources *sources)
{
    int image = plan->flags & JAIL_IMAGE_IN_PLACE ? mount_copy(sources->image, "", WRITABLE) : -1;
    int files = sources->files;
    if (sources->lower >= 0) {
        stack_layers(sources->lowest, sources->lower, sources->files, sources->work);
        files = open_folder(AT_FDCWD, STAGING);
    }
    int own_mounts[COUNT(own_folders)];
    for (size_t i = 0; i < COUNT(own_folders); i++)
        own_mounts[i] = check(mount_copy(files, own_folders[i].name, WRITABLE), STAGE_MOUNTS,
                              "bind", own_folders[i].target);

    mount_root(sources, image);
    populate(plan, sources, own_mounts);
    if (sources->image < 0)
        mount_restrict(open_folder(AT_FDCWD, "."), READ_ONLY, "the root");
}

void root_enter(void)
{
    /* This stacks the old root on the new one, from where it can be detached. */
    check(syscall(SYS_pivot_root, ".", "."), STAGE_MOUNTS, "change", "the root");
    check(umount2(".", MNT_DETACH), STAGE_MOUNTS, "detach", "the host's root");
    check(chdir("/"), STAGE_MOUNTS, "enter", "the root");
}
