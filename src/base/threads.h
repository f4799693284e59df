/* Threads and locks. These are pthreads rather than GLib's, which ThreadSanitizer cannot see. */
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

typedef pthread_mutex_t *Held;

/* Holds `mutex` to the end of the enclosing scope. */
#define LOCKED(mutex)                                                                              \
    Held G_PASTE(held_, __LINE__) __attribute__((cleanup(lock_release), unused)) =                 \
        lock_acquire(mutex)

/* Threads that nobody joins singly, but that must all end before their owner does.
 * All zeros is a valid empty set. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t running;
    bool any_ended;
    pthread_t last_ended; /* Each thread joins the one that ended before it. */
} Workers;

typedef void WorkerFunction(void *data);

void workers_start(Workers *workers, WorkerFunction *function, void *data);
void workers_wait(Workers *workers);

/* A flag that poll(2) can wait for: readable from flag_raise() until flag_lower(). */
int flag_new(void);
void flag_raise(int flag);
void flag_lower(int flag);
bool flag_is_raised(int flag);
/* A descriptor that is readable whenever either is. The second may be -1. Both must outlast it. */
int flag_either(int first, int second);
