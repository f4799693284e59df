#include "jail/porter.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "jail/check.h"
#include "jail/settle.h"
#include "jail/survey.h"
#include "wire/scope.h"
#include "wire/station_protocol.h"
#include "wire/tree.h"

static const char *const own_folders[] = {
    JAIL_FILES "/" LAYER_PROJECT,
    JAIL_FILES "/" LAYER_HOME,
    JAIL_FILES "/" LAYER_VAR_TMP,
    JAIL_TMP,
    STATION_HISTORY,
    STATION_PROGRAMS,
};

static void make_folders(const Plan *plan)
{
    tree_remove(AT_FDCWD, JAIL_TMP);
    mkdir(JAIL_FILES, 0755);
    for (size_t i = 0; i < COUNT(own_folders); i++)
        if (mkdir(own_folders[i], 0700) < 0)
            check(errno == EEXIST ? 0 : -1, STAGE_MOUNTS, "create", own_folders[i]);
    chmod(JAIL_TMP, 01777);
    for (size_t i = 0; i < COUNT(own_folders); i++)
        check(lchown(own_folders[i], plan->uid, plan->gid), STAGE_IDS, "hand over", own_folders[i]);
}

/* Returns whether it could not be built. The sandbox's init is our child, and not the jail's. */
static bool fails_to_nest(const Frame *request, NetworkSetUp *set_up_network)
{
    if (fork() == 0) {
        Plan plan = {0};
        plan_read(&plan, request);
        make_folders(&plan);
        _exit(jail_build(&plan, "relay", set_up_network));
    }
    bool has_failed = false;
    for (int status; wait(&status) > 0;)
        has_failed |= WIFEXITED(status) && WEXITSTATUS(status) == EXIT_JAIL_FAILED;
    return has_failed;
}

const char *porter_run(NetworkSetUp *set_up_network)
{
    /* Held to the end, so that the next sandbox waits until this one has no process left. */
    int turn = open(STATION_PRIVATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(turn, LOCK_EX) < 0)
        return NULL;
    umask(022);
    for (;;) {
        auto_frame Frame request = {0};
        if (!frame_receive(STDIN_FILENO, GUEST_REQUEST_MAX, &wait_forever, &request) ||
            (request.type == PORTER_SURVEY && !survey_answer(&request)) ||
            (request.type == JAIL_BUILD && !fails_to_nest(&request, set_up_network)))
            return NULL;
        if (request.type == PORTER_SETTLE)
            return settle_in_place(&request, set_up_network);
    }
}
