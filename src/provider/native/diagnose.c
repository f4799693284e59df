#include "provider/native/diagnose.h"

#include <errno.h>
#include <fnmatch.h>

#define STAGES(stage) (1U << (stage))
#define ANY_STAGE (~0U)

#define NEEDS_CAPABILITIES                                                                         \
    (STAGES(STAGE_NAMESPACES) | STAGES(STAGE_IDS) | STAGES(STAGE_MOUNTS) | STAGES(STAGE_NETWORK))
#define DOCKER_CURE                                                                                \
    "start the container with `--security-opt seccomp=unconfined --security-opt "                  \
    "apparmor=unconfined "                                                                         \
    "--security-opt systempaths=unconfined`"
#define USERNS_OFF "user namespaces are switched off on this machine. Ask an administrator to run "

/* The first row that fits is the answer. */
static const struct {
    unsigned stages;
    int code, other_code;       /* 0 for any. */
    const char *file, *content; /* If set, the file must match that pattern. */
    const char *advice;
    bool if_filtered; /* Only if we are under a seccomp filter. */
} causes[] = {
    {STAGES(STAGE_NAMESPACES), ENOSPC, EPERM, "/proc/sys/user/max_user_namespaces", "0\n",
     USERNS_OFF "`sysctl user.max_user_namespaces=10000`"},
    {STAGES(STAGE_NAMESPACES), EPERM, EPERM, "/proc/sys/kernel/unprivileged_userns_clone", "0\n",
     USERNS_OFF "`sysctl kernel.unprivileged_userns_clone=1`"},
    {STAGES(STAGE_NAMESPACES), ENOSPC, ENOSPC, NULL, NULL,
     "this machine allows no more namespaces. Remove some workspaces, or raise the limits in "
     "/proc/sys/user, such as user.max_user_namespaces"},
    {STAGES(STAGE_NAMESPACES), EINVAL, EINVAL, NULL, NULL,
     "this kernel was built without user namespaces. Use one that has them"},
    {STAGES(STAGE_NAMESPACES), EPERM, ENOSYS, "/.dockerenv", "*",
     "Docker's seccomp filter forbids user namespaces. Run Paddock outside, or " DOCKER_CURE, true},
    {STAGES(STAGE_NAMESPACES), EPERM, ENOSYS, NULL, NULL,
     "a seccomp filter forbids user namespaces here, as containers and sandboxes usually have. Run "
     "Paddock outside, or " DOCKER_CURE ". Inside Paddock, set `nesting = allow`",
     true},
    {NEEDS_CAPABILITIES, EPERM, EACCES, "/proc/self/attr/current", "docker-default*",
     "Docker's AppArmor profile forbids mounts. Run Paddock outside, or " DOCKER_CURE},
    {NEEDS_CAPABILITIES, EPERM, EACCES, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
     "1\n",
     "AppArmor restricts user namespaces here, as Ubuntu 24.04 does. Give Paddock its profile: "
     "`paddock doctor --apparmor | sudo tee /etc/apparmor.d/paddock && sudo apparmor_parser -r "
     "/etc/apparmor.d/paddock`"},
    {STAGES(STAGE_NAMESPACES), EPERM, ENOSYS, NULL, NULL,
     "something forbids user namespaces here, as a chroot or a security module can. Run Paddock "
     "outside it"},
    {STAGES(STAGE_SHARES), ELOOP, ENOTDIR, NULL, NULL,
     "a link or a file is in the way of a --mount. Both of its paths must lead through folders "
     "alone"},
    {STAGES(STAGE_SHARES), EROFS, EROFS, NULL, NULL,
     "a --mount cannot add to a folder that is read-only inside. Choose a DEST such as /data"},
    {STAGES(STAGE_CGROUPS), 0, 0, NULL, NULL,
     "the engine's cgroup has changed under it. Run `paddock engine stop` and try again"},
    {STAGES(STAGE_PROC), EPERM, EPERM, NULL, NULL,
     "parts of /proc are masked, as in a container. Run Paddock outside, or start the container "
     "with `--security-opt systempaths=unconfined`"},
    {STAGES(STAGE_IDS), EPERM, EINVAL, NULL, NULL,
     "the sandbox's uid cannot be mapped. As root, set uid_for_root under [sandbox] to a uid that "
     "exists here"},
    {STAGES(STAGE_OVERLAY), 0, 0, NULL, NULL,
     "overlayfs does not work on the state folder. Set `files = copy` under [sandbox] and make a "
     "new workspace, or set PADDOCK_HOME to a folder on a local disk"},
    {ANY_STAGE, ENOSYS, ENOSYS, NULL, NULL, "Paddock needs Linux 5.14 or later"},
};

static bool file_matches(const char *root, const char *path, const char *content)
{
    g_autofree char *file = g_build_filename(root, path, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(file, &text, NULL, NULL) && fnmatch(content, text, 0) == 0;
}

bool diagnose_under(const char *root, JailStage stage, int code, const char *what, GError **error)
{
    bool is_filtered = file_matches(root, "/proc/self/status", "*\nSeccomp:\t2\n*");
    bool disk_is_full = stage != STAGE_NAMESPACES && (code == ENOSPC || code == EDQUOT);
    for (size_t i = 0; i < G_N_ELEMENTS(causes) && !disk_is_full; i++)
        if (causes[i].stages & STAGES(stage) &&
            (!causes[i].code || causes[i].code == code || causes[i].other_code == code) &&
            (is_filtered || !causes[i].if_filtered) &&
            (!causes[i].file || file_matches(root, causes[i].file, causes[i].content)))
            return fail(error, ERROR_FAILED, "cannot start a sandbox: %s. (Could not %s: %s.)",
                        causes[i].advice, what,
                        /* In this stage ENOSPC has nothing to do with disks. */
                        code == ENOSPC ? "limit reached" : g_strerror(code));
    errno = code;
    return fail_errno(error, "cannot start a sandbox: could not %s", what);
}
