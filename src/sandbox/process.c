#include "sandbox/process.h"

#include "wire/scope.h"

#define SIGNAL_TIMEOUT_MS 1000
#define START_TIMEOUT_MS 60000

Process *process_start(Sandbox *sandbox, const ProcessSpec *spec, GError **error)
{
    auto_frame Frame request = {.type = GUEST_SPAWN};
    put_string(&request.payload, spec->folder);
    put_strings(&request.payload, spec->argv);
    put_strings(&request.payload, spec->environment);
    put_u32(&request.payload, spec->has_terminal);
    put_u32(&request.payload, spec->window);
    put_u32(&request.payload, spec->tells_pid);
    if (request.payload.size > GUEST_REQUEST_MAX) {
        fail(error, ERROR_INVALID, "the command and its variables are longer than %zu MiB",
             GUEST_REQUEST_MAX >> 20);
        return NULL;
    }

    g_autoptr(Process) process = g_new(Process, 1);
    *process = (Process){-1, -1, -1, -1, spec->has_terminal};
    if (!sandbox_add_stream(sandbox, &request, &process->control) ||
        !frame_add_stream(&request, STREAM_READ, &process->input) ||
        !frame_add_stream(&request, STREAM_WRITE, &process->output) ||
        (!spec->merges_output && !frame_add_stream(&request, STREAM_WRITE, &process->errors))) {
        fail_errno(error, "cannot start %s", spec->argv[0]);
        return NULL;
    }
    sandbox_send(sandbox, &request);
    return g_steal_pointer(&process);
}

void process_free(Process *process)
{
    if (!process)
        return;
    close_fd(&process->control);
    close_fd(&process->input);
    close_fd(&process->output);
    close_fd(&process->errors);
    g_free(process);
}

bool process_await_pid(Process *process, const Wait *wait, guint32 *ret, GError **error)
{
    auto_frame Frame reply = {0};
    Wait limit = wait_within(wait, START_TIMEOUT_MS);
    if (!frame_receive(process->control, sizeof *ret, &limit, &reply) &&
        (errno == ETIMEDOUT || errno == ECANCELED))
        return fail_errno(error, "waiting for the process to start");
    Reader in = reader_of(&reply.payload);
    if (reply.type != PROCESS_STARTED || !take_u32(&in, ret))
        return fail(error, ERROR_FAILED, "the sandbox ended before the process started");
    return *ret || fail(error, ERROR_TOO_MANY, "the sandbox cannot start another process");
}

void process_signal(Process *process, int number)
{
    Wait wait = wait_for(SIGNAL_TIMEOUT_MS, -1);
    frame_send_u32(process->control, PROCESS_SIGNAL, (uint32_t)number, &wait);
}

void process_resize(Process *process, uint32_t window)
{
    Wait wait = wait_for(SIGNAL_TIMEOUT_MS, -1);
    frame_send_u32(process->control, PROCESS_RESIZE, window, &wait);
}

bool process_wait(Process *process, const Wait *wait, int *ret_status, GError **error)
{
    auto_frame Frame reply = {0};
    uint32_t status;
    if (!frame_receive(process->control, sizeof status + sizeof process->memory_kills, wait,
                       &reply) &&
        (errno == ETIMEDOUT || errno == ECANCELED))
        return fail_errno(error, "waiting for the command");
    Reader in = reader_of(&reply.payload);
    bool has_stopped = reply.type == PROCESS_STOPPED && process->has_terminal;
    if ((reply.type != PROCESS_EXITED && !has_stopped) || !take_u32(&in, &status) ||
        status > UINT8_MAX)
        return fail(error, ERROR_FAILED, "the sandbox ended while the command was running");
    take_u32(&in, &process->memory_kills);
    *ret_status = has_stopped ? STATUS_STOPPED : (int)status;
    return true;
}
