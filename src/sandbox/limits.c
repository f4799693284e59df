#include "sandbox/limits.h"

#include "wire/scope.h"

#define ANSWER_TIMEOUT_MS 2000
#define CONFIGURE_TIMEOUT_MS 60000
#define FREEZE_TIMEOUT_MS 20000

void sandbox_configure(Sandbox *sandbox, const Limits *limits)
{
    /* Sandboxes take the machine's CPUs in turn. */
    static int next_cpu;
    const Machine *machine = sandbox_machine(sandbox);
    int cpus = (int)limits->cpus + (limits->cpus > (int)limits->cpus);
    Frame request = {.type = GUEST_CONFIGURE};
    put_u32(&request.payload, (uint32_t)cpus);
    put_u32(&request.payload, (uint32_t)g_atomic_int_add(&next_cpu, cpus));
    put_u32(&request.payload, machine_counts_processes(machine) ? limits->processes : 0);
    put_u64(&request.payload, provider_enforcement(machine->provider).memory ? 0 : limits->memory);
    put_u32(&request.payload, machine->has_overlay);
    sandbox_send(sandbox, &request);
}

static guint64 ask(Sandbox *sandbox, GuestMessage type, const Wait *wait)
{
    auto_frame Frame request = {.type = type}, answer = {0};
    auto_close int stream = -1;
    uint32_t count = 0;
    if (!sandbox_add_stream(sandbox, &request, &stream))
        return 0;
    sandbox_send(sandbox, &request);
    frame_receive(stream, sizeof count, wait, &answer);
    Reader in = reader_of(&answer.payload);
    take_u32(&in, &count);
    return count;
}

/* Requests are served in order, so any answer will do. */
void sandbox_await_configuration(Sandbox *sandbox, const Wait *wait)
{
    Wait limit = wait_within(wait, CONFIGURE_TIMEOUT_MS);
    ask(sandbox, GUEST_COUNT_KILLS, &limit);
}

guint64 sandbox_memory_kills(Sandbox *sandbox, const Process *ended)
{
    Machine *machine = sandbox_machine(sandbox);
    Wait wait = wait_for(ANSWER_TIMEOUT_MS, -1);
    if (!sandbox_is_remote(sandbox) && provider_enforcement(machine->provider).memory)
        return machine->provider->count_memory_kills(machine);
    return ended ? ended->memory_kills : ask(sandbox, GUEST_COUNT_KILLS, &wait);
}

void sandbox_kill_processes(Sandbox *sandbox)
{
    sandbox_send(sandbox, &(Frame){.type = GUEST_KILL_ALL});
}

bool sandbox_freeze(Sandbox *sandbox)
{
    Wait wait = wait_for(FREEZE_TIMEOUT_MS, -1);
    return ask(sandbox, GUEST_FREEZE, &wait);
}

void sandbox_thaw(Sandbox *sandbox)
{
    sandbox_send(sandbox, &(Frame){.type = GUEST_THAW});
}
