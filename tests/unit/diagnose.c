/* What a person is told when a step of the jail is refused, on machines that this one is not. */
#include "provider/native/diagnose.h"

#include "unit.h"

#define UBUNTU                                                                                     \
    "mkdir -p proc/sys/kernel; echo 1 > proc/sys/kernel/apparmor_restrict_unprivileged_userns"
#define DOCKER                                                                                     \
    "touch .dockerenv; mkdir -p proc/self/attr; printf 'Name:\\nSeccomp:\\t2\\n' > "               \
    "proc/self/status"

TEST(each_restriction_is_named_with_its_cure)
{
    static const struct {
        const char *machine;
        JailStage stage;
        int code;
        const char *cause, *cure;
    } cases[] = {
        {UBUNTU, STAGE_NAMESPACES, EACCES, "AppArmor", "doctor --apparmor"},
        {UBUNTU, STAGE_IDS, EPERM, "AppArmor", "doctor --apparmor"},
        {UBUNTU, STAGE_MOUNTS, EACCES, "AppArmor", "doctor --apparmor"},
        {UBUNTU, STAGE_NETWORK, EPERM, "AppArmor", "doctor --apparmor"},
        {DOCKER, STAGE_NAMESPACES, EPERM, "Docker's seccomp", "seccomp=unconfined"},
        {DOCKER ";" UBUNTU, STAGE_NAMESPACES, EPERM, "Docker's seccomp", "seccomp=unconfined"},
        {DOCKER "; echo 'docker-default (enforce)' > proc/self/attr/current", STAGE_MOUNTS, EACCES,
         "Docker's AppArmor", "apparmor=unconfined"},
        {DOCKER, STAGE_PROC, EPERM, "masked", "systempaths=unconfined"},
        {":", STAGE_NAMESPACES, EINVAL, "without user namespaces", "Use one"},
        {":", STAGE_IDS, EINVAL, "cannot be mapped", "uid_for_root"},
        {":", STAGE_OVERLAY, EINVAL, "overlayfs", "files = copy"},
        {":", STAGE_CGROUPS, ENOENT, "cgroup", "engine stop"},
        {":", STAGE_CONFINE, ENOSYS, "Linux", "or later"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(Scratch) root = unit_folder();
        g_autoptr(GError) error = NULL;
        unit_assert_sh(root, cases[i].machine, "");
        g_assert_false(diagnose_under(root->path, cases[i].stage, cases[i].code, "go on", &error));
        assert_contains(error->message, cases[i].cause);
        assert_contains(error->message, cases[i].cure);
    }
}
