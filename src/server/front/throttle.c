#include "server/front/throttle.h"

#include "base/threads.h"

/* Addresses share these by their hash, so there is no table to grow. */
#define COUNTERS 16384

struct Throttle {
    pthread_mutex_t lock;
    gint64 ends_at;
    guint8 failures[COUNTERS];
};

Throttle *throttle_new(void)
{
    return g_new0(Throttle, 1);
}

void throttle_free(Throttle *throttle)
{
    g_free(throttle);
}

static guint8 *counter_of(Throttle *throttle, const char *address, gint64 now)
{
    if (now >= throttle->ends_at) {
        memset(throttle->failures, 0, sizeof throttle->failures);
        throttle->ends_at = now + THROTTLE_SECONDS * (gint64)1000;
    }
    return &throttle->failures[g_str_hash(address) % COUNTERS];
}

void throttle_count(Throttle *throttle, const char *address, gint64 now)
{
    LOCKED(&throttle->lock);
    guint8 *failures = counter_of(throttle, address, now);
    *failures += *failures < FAILURES_MAX;
}

bool throttle_is_spent(Throttle *throttle, const char *address, gint64 now)
{
    LOCKED(&throttle->lock);
    return *counter_of(throttle, address, now) >= FAILURES_MAX;
}
