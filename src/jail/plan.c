#include "jail/plan.h"

#include "jail/check.h"
#include "wire/scope.h"

static bool take_steps(Reader *in, Plan *plan)
{
    for (size_t count = 0; in->left; count++) {
        Step step = {.mount = -1};
        if (!take_u32(in, &step.kind) || !take_string(in, &step.source) ||
            !take_string(in, &step.target) || step.kind >= MOUNT_KINDS || *step.target++ != '/')
            return refuse(EPROTO);
        plan->steps = must(reallocarray(plan->steps, count + 1, sizeof step));
        plan->steps[count] = step;
        plan->steps_end = plan->steps + count + 1;
    }
    return true;
}

void plan_read(Plan *plan, const Frame *request)
{
    Reader in = reader_of(&request->payload);
    errno = EPROTO;
    if (!take_u32(&in, &plan->uid) || !take_u32(&in, &plan->gid) || !take_u32(&in, &plan->flags) ||
        !take_u64(&in, &plan->shared_memory) || !take_strings(&in, &plan->cgroups) ||
        !take_string(&in, &plan->folder) || !take_string(&in, &plan->lower) ||
        !take_string(&in, &plan->lowest) || !take_string(&in, &plan->image) ||
        !take_string(&in, &plan->project) || !take_steps(&in, plan))
        jail_fail(STAGE_MOUNTS, "read", "the request");
}
