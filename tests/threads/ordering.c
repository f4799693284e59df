/* Tells ThreadSanitizer of the order that is kept by means that it cannot see: the atomics and
 * futexes of libraries that it did not compile, and a flag that is polled and never read. The
 * linker sends Paddock's calls here. This hides no access, as a suppression would. */
#include <glib.h>
#include <jansson.h>
#include <poll.h>
#include <sanitizer/tsan_interface.h>
#include <sys/eventfd.h>

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* An engine has no variables, so its options lie beside it. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "include_if_exists=%d/tsan.options";
}

/* GLib makes a lock at the first error. */
__attribute__((constructor)) static void before_any_thread(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box)
{
    __tsan_acquire(box);
    if (clear_box)
        clear_box(box);
}

/* Only the last to let go follows all the others. */
WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear)
{
    __tsan_release(box);
    clear_box = clear;
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear);
}

WRAP(gboolean, g_once_init_enter, void *location)
{
    gboolean is_first = __real_g_once_init_enter(location);
    __tsan_acquire(location);
    return is_first;
}

WRAP(void, g_once_init_leave, void *location, gsize value)
{
    __tsan_release(location);
    __real_g_once_init_leave(location, value);
}

static void let_go(void *data)
{
    json_t *value = data;
    __tsan_release((void *)&value->refcount);
    json_decref(value);
}

/* Its members are held meanwhile, so that they are let go of here and not inside the library. */
WRAP(void, json_delete, json_t *value)
{
    __tsan_acquire((void *)&value->refcount);
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(let_go);
    for (size_t i = 0; i < json_array_size(value); i++)
        g_ptr_array_add(members, json_incref(json_array_get(value, i)));
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each))
        g_ptr_array_add(members, json_incref(json_object_iter_value(each)));
    __real_json_delete(value);
}

/* An address for each descriptor that an engine can have. */
static char flags[65536];

WRAP(int, eventfd_write, int flag, eventfd_t value)
{
    __tsan_release(&flags[(size_t)flag % sizeof flags]);
    return __real_eventfd_write(flag, value);
}

WRAP(int, poll, struct pollfd *fds, nfds_t count, int timeout)
{
    int ready = __real_poll(fds, count, timeout);
    for (nfds_t i = 0; ready > 0 && i < count; i++)
        if (fds[i].revents & POLLIN)
            __tsan_acquire(&flags[(size_t)fds[i].fd % sizeof flags]);
    return ready;
}
