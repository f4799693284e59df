#include "jail/root.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "jail/check.h"
#include "wire/scope.h"

#define READ_ONLY (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define DEVICE (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

/* The new root is built on top of the host's /tmp, which is our working folder meanwhile. Paths
 * in it are the absolute ones less their first slash. */
#define STAGING "/tmp"

typedef struct {
    uint32_t kind;
    const char *source, *target;
    int mount; /* A detached copy of the source, or what hides a folder. */
} Step;

struct Root {
    int files, work, lower; /* The last two are -1 without an overlay. */
    Step *steps;
    size_t step_count;
};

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
    const char *type, *target, *options;
    unsigned long flags;
    JailStage stage;
} kernel_mounts[] = {
    {"tmpfs", "tmp", "mode=1777", MS_NOSUID | MS_NODEV, STAGE_MOUNTS},
    {"tmpfs", "dev/shm", "mode=1777", MS_NOSUID | MS_NODEV, STAGE_MOUNTS},
    {"devpts", "dev/pts", "ptmxmode=0666,mode=0620", MS_NOSUID | MS_NOEXEC, STAGE_MOUNTS},
    {"proc", "proc", NULL, MS_NOSUID | MS_NODEV | MS_NOEXEC, STAGE_PROC},
};

static const struct {
    const char *name, *target;
} own_folders[] = {
    {LAYER_PROJECT, SANDBOX_PROJECT},
    {LAYER_HOME, SANDBOX_HOME},
    {LAYER_VAR_TMP, "/var/tmp"},
};

/* Private, or a later mount on the host would appear inside, and writable. */
static void restrict_mount(int mount, unsigned flags, uint64_t attributes, const char *name)
{
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    check(mount_setattr(mount, "", AT_EMPTY_PATH | flags, &change, sizeof change), STAGE_MOUNTS,
          "restrict", name);
}

static int copy_mount(int folder, const char *path, uint64_t attributes)
{
    int mount = open_tree(folder, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    if (mount >= 0)
        restrict_mount(mount, AT_RECURSIVE, attributes, path);
    return mount;
}

static int open_folder(int parent, const char *path)
{
    return check(openat(parent, path, O_PATH | O_DIRECTORY | O_CLOEXEC), STAGE_MOUNTS, "open",
                 path);
}

static void take_step(Root *root, Reader *request)
{
    Step step = {.mount = -1};
    if (!take_u32(request, &step.kind) || !take_string(request, &step.source) ||
        !take_string(request, &step.target) || step.kind >= MOUNT_KINDS || *step.target++ != '/')
        jail_fail(STAGE_MOUNTS, "read", "the request");
    if (step.kind == MOUNT_BIND || step.kind == MOUNT_BIND_OPTIONAL)
        step.mount = copy_mount(AT_FDCWD, step.source, READ_ONLY);
    if (step.kind == MOUNT_BIND)
        check(step.mount, STAGE_MOUNTS, "bind", step.source);
    root->steps = must(reallocarray(root->steps, root->step_count + 1, sizeof step));
    root->steps[root->step_count++] = step;
}

Root *root_open_sources(Reader *request)
{
    const char *folder, *lower;
    if (!take_string(request, &folder) || !take_string(request, &lower))
        jail_fail(STAGE_MOUNTS, "read", "the request");
    auto_close int parent = open_folder(AT_FDCWD, folder);
    Root *root = must(calloc(1, sizeof *root));
    root->files = open_folder(parent, JAIL_FILES);
    root->work = *lower ? open_folder(parent, JAIL_OVERLAY_WORK) : -1;
    root->lower = *lower ? open_folder(AT_FDCWD, lower) : -1;
    while (request->left)
        take_step(root, request);
    return root;
}

static int create_node(const char *path, mode_t type, const char *link)
{
    if (link)
        return symlink(link, path);
    return type == S_IFDIR ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0);
}

/* Creates a folder, an empty file or a link, and the folders above it. */
static void create(const char *path, mode_t type, const char *link)
{
    if (create_node(path, type, link) == 0 || errno == EEXIST)
        return;
    const char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash) {
        auto_free char *parent = must(strndup(path, (size_t)(slash - path)));
        create(parent, S_IFDIR, NULL);
    }
    check(create_node(path, type, link), STAGE_MOUNTS, "create", path);
}

static void attach(int mount, const char *target)
{
    struct stat status;
    check(mount < 0 ? -1 : fstat(mount, &status), STAGE_MOUNTS, "bind", target);
    create(target, status.st_mode & S_IFMT, NULL);
    check(move_mount(mount, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH), STAGE_MOUNTS, "mount",
          target);
}

static void write_text(const char *path, const char *text)
{
    create(path, S_IFREG, NULL);
    auto_close int fd = check(open(path, O_WRONLY | O_CLOEXEC), STAGE_MOUNTS, "open", path);
    check(io_write(fd, text, strlen(text), &wait_forever) ? 0 : -1, STAGE_MOUNTS, "write", path);
}

static void hide(Step *step)
{
    struct stat status;
    if (lstat(step->target, &status) < 0 || !S_ISDIR(status.st_mode))
        return; /* What we cannot reach, the sandbox cannot. */

    /* Writable until the steps are done, since some may mount inside it. */
    check(mount("tmpfs", step->target, "tmpfs", 0, "mode=755"), STAGE_MOUNTS, "hide", step->target);
    step->mount = open_folder(AT_FDCWD, step->target);
}

static void run_steps(const Root *root)
{
    Step *end = root->steps + root->step_count;
    for (Step *step = root->steps; step < end; step++) {
        if (step->kind == MOUNT_LINK)
            create(step->target, S_IFLNK, step->source);
        else if (step->kind == MOUNT_TEXT)
            write_text(step->target, step->source);
        else if (step->kind == MOUNT_HIDE)
            hide(step);
        else if (step->mount >= 0)
            attach(step->mount, step->target);
    }
    for (const Step *step = root->steps; step < end; step++)
        if (step->kind == MOUNT_HIDE && step->mount >= 0)
            restrict_mount(step->mount, 0, READ_ONLY, step->target);
}

/* Returns the folder that holds the sandbox's own folders. The overlay covers a folder of the
 * host's tree, in our namespace alone, and goes away with that tree. Its layers are named by
 * descriptor because our new uid may not be able to walk to them. */
static int stack_layers(const Root *root)
{
    if (root->lower < 0)
        return root->files;
    char options[256];
    snprintf(options, sizeof options,
             "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,"
             "userxattr,volatile",
             root->lower, root->files, root->work);
    check(mount("overlay", STAGING, "overlay", 0, options), STAGE_OVERLAY, "mount", "overlayfs");
    return open_folder(AT_FDCWD, STAGING);
}

static void populate(const Root *root, const int *own_mounts)
{
    for (size_t i = 0; i < COUNT(kernel_mounts); i++) {
        const char *type = kernel_mounts[i].type, *target = kernel_mounts[i].target;
        create(target, S_IFDIR, NULL);
        check(mount(type, target, type, kernel_mounts[i].flags, kernel_mounts[i].options),
              kernel_mounts[i].stage, "mount", target);
    }
    for (size_t i = 0; i < COUNT(devices); i++)
        attach(copy_mount(AT_FDCWD, devices[i], DEVICE), devices[i] + 1);
    for (size_t i = 0; i < COUNT(links); i++)
        create(links[i].target, S_IFLNK, links[i].source);

    run_steps(root);
    for (size_t i = 0; i < COUNT(own_folders); i++)
        attach(own_mounts[i], own_folders[i].target + 1);
}

void root_build_and_enter(Root *root)
{
    int files = stack_layers(root);
    int own_mounts[COUNT(own_folders)];
    for (size_t i = 0; i < COUNT(own_folders); i++)
        own_mounts[i] = check(copy_mount(files, own_folders[i].name, WRITABLE), STAGE_MOUNTS,
                              "bind", own_folders[i].target);

    check(mount("tmpfs", STAGING, "tmpfs", 0, "mode=755"), STAGE_MOUNTS, "mount", "the root");
    check(chdir(STAGING), STAGE_MOUNTS, "enter", "the root");
    populate(root, own_mounts);
    restrict_mount(open_folder(AT_FDCWD, "."), 0, READ_ONLY, "the root");

    /* This stacks the old root on the new one, from where it can be detached. */
    check(syscall(SYS_pivot_root, ".", "."), STAGE_MOUNTS, "change", "the root");
    check(umount2(".", MNT_DETACH), STAGE_MOUNTS, "detach", "the host's root");
    check(chdir("/"), STAGE_MOUNTS, "enter", "the root");
    free(root->steps);
    free(root);
}
