/* A stored key, as work has it. The secret is copied into callers, queued turns and gates that
 * nothing lists, so it is each copy that asks whether the key is still there. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zero for a key that was not stored. */
typedef struct {
    const int *removals; /* Atomic: of its owner's keys of that kind. It outlasts all work. */
    int removals_then;
} Loan;

static inline Loan loan_begin(const int *removals)
{
    return (Loan){removals, g_atomic_int_get(removals)};
}

static inline bool loan_is_recalled(const Loan *loan)
{
    return loan->removals && g_atomic_int_get(loan->removals) != loan->removals_then;
}
