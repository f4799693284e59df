#include "gateway/seat.h"

static bool has_room(const Grant *grant, size_t bytes)
{
    return grant->allowance.seated < grant->allowance.size.at_once &&
           grant->gate->seated_bytes + bytes <= SEATED_BYTES_MAX;
}

bool seat_take(Seat *seat, Grant *grant, size_t bytes, const Wait *wait)
{
    Allowance *allowance = &grant->allowance;
    const Hold *hold = grant->gate->hold;
    GList place = {0};
    LOCKED(&hold->bank->lock);
    g_queue_push_tail_link(&allowance->line, &place);
    bool is_patient = true;
    while (is_patient && (allowance->line.head != &place || !has_room(grant, bytes)))
        is_patient = account_await(hold->bank, hold->account, wait);
    g_queue_unlink(&allowance->line, &place);
    if (allowance->line.length)
        account_wake(hold->account);
    if (!is_patient)
        return false;
    allowance->seated++;
    grant->gate->seated_bytes += bytes;
    *seat = (Seat){grant, bytes};
    return true;
}

void seat_shrink(Seat *seat, size_t bytes)
{
    if (bytes >= seat->bytes)
        return;
    Gate *gate = seat->grant->gate;
    LOCKED(&gate->hold->bank->lock);
    gate->seated_bytes -= seat->bytes - bytes;
    seat->bytes = bytes;
    account_wake(gate->hold->account);
}

void seat_leave(Seat *seat)
{
    if (!seat->grant)
        return;
    Gate *gate = seat->grant->gate;
    LOCKED(&gate->hold->bank->lock);
    seat->grant->allowance.seated--;
    gate->seated_bytes -= seat->bytes;
    *seat = (Seat){0};
    account_wake(gate->hold->account);
}
