#include "base/threads.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/pulse.h"

/* Each that waits for the one before it holds up all the rest. Among more than this many, a peer
 * could so start threads faster than they end. */
#define CROWD 32

typedef struct {
    Workers *workers;
    WorkerFunction *function;
    void *data;
} Job;

static void join_last(Workers *workers)
{
    if (workers->any_ended)
        pthread_join(workers->last_ended, NULL);
    workers->any_ended = false;
}

static void *run(void *data)
{
    g_autofree Job *job = data;
    Workers *workers = job->workers;
    pulse_begin();
    job->function(job->data);
    pulse_end();

    LOCKED(&workers->lock);
    if (workers->running > CROWD) {
        pthread_detach(pthread_self());
    } else {
        join_last(workers);
        workers->last_ended = pthread_self();
        workers->any_ended = true;
    }
    workers->running--;
    pthread_cond_broadcast(&workers->changed);
    return NULL;
}

void workers_start(Workers *workers, WorkerFunction *function, void *data)
{
    Job *job = g_new(Job, 1);
    *job = (Job){workers, function, data};
    pthread_t thread;
    pthread_mutex_lock(&workers->lock);
    workers->running++;
    pthread_mutex_unlock(&workers->lock);
    /* Like running out of memory. What peers can start is limited, so as not to get here. */
    int code = pthread_create(&thread, NULL, run, job);
    if (code)
        g_error("cannot start a thread: %s", g_strerror(code));
}

void workers_wait(Workers *workers)
{
    LOCKED(&workers->lock);
    while (workers->running)
        pthread_cond_wait(&workers->changed, &workers->lock);
    join_last(workers);
}

int flag_new(void)
{
    int flag = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (flag < 0)
        g_error("cannot make an eventfd: %s", g_strerror(errno));
    return flag;
}

void flag_raise(int flag)
{
    eventfd_write(flag, 1);
}

void flag_lower(int flag)
{
    eventfd_read(flag, &(eventfd_t){0});
}

bool flag_is_raised(int flag)
{
    return poll(&(struct pollfd){.fd = flag, .events = POLLIN}, 1, 0) > 0;
}

int flag_either(int first, int second)
{
    int either = epoll_create1(EPOLL_CLOEXEC);
    if (either < 0)
        g_error("cannot make an epoll descriptor: %s", g_strerror(errno));
    epoll_ctl(either, EPOLL_CTL_ADD, first, &(struct epoll_event){EPOLLIN});
    epoll_ctl(either, EPOLL_CTL_ADD, second, &(struct epoll_event){EPOLLIN});
    return either;
}
