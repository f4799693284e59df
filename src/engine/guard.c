#include "engine/guard.h"

#include "base/json_bulk.h"
#include "policy/guards.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

#define HOOK_TIMEOUT_MS 20000
#define CHUNK (64 << 10)

Guard *guard_new(Policy *policy, Journal *journal)
{
    Guard *guard = g_atomic_rc_box_new(Guard);
    *guard = (Guard){policy_ref(policy), journal_ref(journal)};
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

/* Adds all that it reads to the guard's `held`. */
static bool read_all(Guard *guard, int fd, const Wait *wait, Buffer *text)
{
    for (ssize_t got; (got = io_read(fd, buffer_reserve(text, CHUNK), CHUNK, wait)) != 0;) {
        text->size += (size_t)MAX(got, 0);
        if (got < 0 || g_atomic_int_add(&guard->held, (int)got) + got > HOOK_INPUTS_MAX ||
            text->size > HOOK_INPUT_MAX)
            return false;
    }
    return true;
}

static json_t *read_call(Guard *guard, int fd, const Wait *wait, int *ret_held)
{
    auto_buffer Buffer text = {0};
    bool is_whole = read_all(guard, fd, wait, &text);
    *ret_held = (int)text.size;
    return is_whole && !json_is_bulky(text.data, text.size, HOOK_VALUES_MAX)
               ? json_loadb((const char *)text.data, text.size,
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
    int held;
    g_autoptr(json_t) asked = read_call(guard, fd, &wait, &held);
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
    g_atomic_int_add(&guard->held, -held);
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
