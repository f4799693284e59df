#include "engine/guard.h"

#include "policy/guards.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

#define HOOK_TIMEOUT_MS 20000

Guard *guard_new(Policy *policy, Journal *journal)
{
    Guard *guard = g_atomic_rc_box_new(Guard);
    *guard = (Guard){policy_ref(policy), journal_ref(journal), 0};
    return guard;
}

static void guard_clear(void *data)
{
    Guard *guard = data;
    policy_unref(guard->policy);
    journal_unref(guard->journal);
}

void guard_unref(Guard *guard)
{
    if (guard)
        g_atomic_rc_box_release_full(guard, guard_clear);
}

void guard_observe_tool(Guard *guard, const char *tool)
{
    const GuardRule *rule = policy_denies_tool(guard->policy, tool);
    if (rule)
        journal_add(guard->journal, "policy.blocked", guards_describe(rule, tool, NULL));
}

static json_t *read_call(int fd, const Wait *wait)
{
    auto_buffer Buffer text = {0};
    ssize_t got = -1;
    while (text.size <= HOOK_INPUT_MAX &&
           (got = io_read(fd, buffer_reserve(&text, 64 << 10), 64 << 10, wait)) > 0)
        text.size += (size_t)got;
    return got == 0 ? json_loadb((const char *)text.data, text.size,
                                 JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL)
                    : NULL;
}

typedef struct {
    Guard *guard;
    int fd;
} HookCall;

/* If we say nothing, the hook blocks the tool. */
static void serve(void *data)
{
    g_autofree HookCall *call = data;
    Guard *guard = call->guard;
    auto_close int fd = call->fd;
    Wait wait = wait_for(HOOK_TIMEOUT_MS, -1);
    g_autoptr(json_t) asked = io_set_nonblocking(fd) ? read_call(fd, &wait) : NULL;
    const char *tool = json_get_string(asked, "tool_name");
    const json_t *input = json_object_get(asked, "tool_input");
    const GuardRule *rule =
        tool ? guards_judge(guard->policy, tool, input, json_get_string(asked, "cwd")) : NULL;
    g_autoptr(json_t) block = rule ? guards_describe(rule, tool, input) : NULL;
    const char *refusal = json_get_string(block, "text");
    if (rule && !policy_denies_tool(guard->policy, policy_tool_name(tool)))
        journal_add(guard->journal, "policy.blocked", json_copy(block));
    if (tool)
        io_write(fd, refusal ? refusal : &(char){HOOK_CONSENT}, refusal ? strlen(refusal) : 1,
                 &wait);
    g_atomic_int_add(&guard->calls, -1);
    guard_unref(guard);
}

void guard_accept(Guard *guard, int fd, Workers *workers)
{
    if (g_atomic_int_get(&guard->calls) >= HOOK_CALLS_MAX) {
        close(fd);
        return;
    }
    g_atomic_int_inc(&guard->calls);
    workers_start(workers, serve,
                  g_memdup2(&(HookCall){g_atomic_rc_box_acquire(guard), fd}, sizeof(HookCall)));
}
