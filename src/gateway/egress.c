#include "gateway/egress.h"

#include <sys/resource.h>

#include "base/string_sets.h"
#include "http/dial.h"
#include "wire/frame.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

#define RESOLVE_TIMEOUT_MS 30000
/* Behind a proxy, the host's resolver may never answer for outside names. */
#define RESOLVE_BEHIND_PROXY_MS 1000
#define ANSWER_TIMEOUT_MS 1000
#define DISCOVERIES_MAX 3
/* More than a task ever holds, so that all sandboxes together leave the engine some. */
#define DESCRIPTORS_PER_TASK 12

/* Connections and lookups have one each, so that many connections keep no name from resolving. */
typedef struct {
    int taken, most; /* The first is atomic, and so is `all`. */
    int *all;        /* Of every sandbox's. */
} Room;

static int all_connections, all_lookups;

struct Egress {
    EgressHooks hooks;
    int closed; /* A flag. */
    Room connections, lookups;

    pthread_mutex_t discovery; /* Taken before the lock. */
    int discoveries_left;

    pthread_mutex_t lock; /* Guards all below. */
    HostRules rules;
    Route *route;
    GPtrArray *names;      /* The first is at SANDBOX_FIRST_NAME. */
    GHashTable *addresses; /* By name. */
};

Egress *egress_new(HostRules *rules, const EgressHooks *hooks)
{
    Egress *egress = g_atomic_rc_box_new0(Egress);
    egress->hooks = *hooks;
    egress->closed = flag_new();
    egress->discoveries_left = DISCOVERIES_MAX;
    egress->connections = (Room){0, EGRESS_CONNECTIONS_MAX, &all_connections};
    egress->lookups = (Room){0, EGRESS_LOOKUPS_MAX, &all_lookups};
    egress->rules = *rules;
    *rules = (HostRules){0};
    egress->route = route_new(NULL);
    egress->names = string_list_new();
    egress->addresses = g_hash_table_new(string_hash, g_str_equal);
    return egress;
}

static void egress_clear(void *data)
{
    Egress *egress = data;
    egress->hooks.free_data(egress->hooks.data);
    close(egress->closed);
    host_rules_clear(&egress->rules);
    route_unref(egress->route);
    g_hash_table_unref(egress->addresses);
    g_ptr_array_unref(egress->names);
}

void egress_unref(Egress *egress)
{
    if (egress)
        g_atomic_rc_box_release_full(egress, egress_clear);
}

void egress_close(Egress *egress)
{
    flag_raise(egress->closed);
}

Wait egress_wait(const Egress *egress)
{
    return (Wait){NO_DEADLINE, egress->closed};
}

void egress_allow(Egress *egress, const HostRule *rule)
{
    LOCKED(&egress->lock);
    g_array_append_val(egress->rules.allowed, *rule);
}

void egress_set_route(Egress *egress, Route *route)
{
    LOCKED(&egress->lock);
    route_unref(egress->route);
    egress->route = route_ref(route);
}

Route *egress_route(Egress *egress)
{
    LOCKED(&egress->lock);
    return route_ref(egress->route);
}

void egress_report(Egress *egress, const Incident *incident)
{
    if (!flag_is_raised(egress->closed))
        egress->hooks.report(egress->hooks.data, incident);
}

static Verdict decide_now(Egress *egress, const char *name, guint16 port, const Address *resolved,
                          guint16 *ret_service_port)
{
    LOCKED(&egress->lock);
    return hosts_decide(&egress->rules, name, port, resolved, ret_service_port);
}

/* Whatever else is lent, the verdict is that of the one function, on all the rules together. */
static Verdict decide_with_lent(Egress *egress, const char *name, guint16 port,
                                const Address *resolved, guint16 *ret_service_port)
{
    g_autoptr(GArray) allowed = g_array_new(FALSE, FALSE, sizeof(HostRule));
    if (egress->hooks.lend)
        egress->hooks.lend(egress->hooks.data, allowed);
    LOCKED(&egress->lock);
    g_array_prepend_vals(allowed, egress->rules.allowed->data, egress->rules.allowed->len);
    return hosts_decide(&(HostRules){allowed, egress->rules.internal}, name, port, resolved,
                        ret_service_port);
}

static void discover(Egress *egress)
{
    LOCKED(&egress->discovery);
    Wait wait = egress_wait(egress);
    if (egress->discoveries_left)
        egress->discoveries_left = egress->hooks.discover(egress->hooks.data, egress, &wait)
                                       ? 0
                                       : egress->discoveries_left - 1;
}

/* From the cheapest rules to the dearest. */
static Verdict decide(Egress *egress, const char *name, guint16 port, const Address *resolved,
                      guint16 *ret_service_port)
{
    if (decide_now(egress, name, port, resolved, ret_service_port) == VERDICT_ALLOWED ||
        decide_with_lent(egress, name, port, resolved, ret_service_port) == VERDICT_ALLOWED)
        return VERDICT_ALLOWED;
    discover(egress);
    return decide_with_lent(egress, name, port, resolved, ret_service_port);
}

bool egress_admits(Egress *egress, const char *name, guint16 port, guint16 *ret_service_port)
{
    Verdict verdict = decide(egress, name, port, NULL, ret_service_port);
    if (verdict != VERDICT_ALLOWED)
        egress_report(egress, &(Incident){name, port, verdict});
    return verdict == VERDICT_ALLOWED;
}

bool egress_vets(Egress *egress, const char *name, guint16 port, Way *way)
{
    g_autoptr(GError) error = NULL;
    Wait wait = wait_for(way->proxy ? RESOLVE_BEHIND_PROXY_MS : RESOLVE_TIMEOUT_MS, egress->closed);
    g_autoptr(GPtrArray) addresses = dial_resolve(name, &wait, &error);
    if (!addresses || !addresses->len) {
        if (!way->proxy)
            egress_report(
                egress, &(Incident){name, port, .failure = error ? error->message : "no address"});
        return way->proxy != NULL;
    }
    /* One bad address among them condemns the name. */
    for (guint i = 0; i < addresses->len; i++) {
        Address address;
        Verdict verdict = address_parse(addresses->pdata[i], &address)
                              ? decide(egress, name, port, &address, NULL)
                              : VERDICT_PRIVATE;
        if (verdict != VERDICT_ALLOWED) {
            egress_report(egress, &(Incident){name, port, verdict});
            return false;
        }
    }
    way->addresses = g_steal_pointer(&addresses);
    return true;
}

typedef struct {
    Egress *egress;
    Room *room;
    EgressTask *serve;
    int fd;
    void *argument;
    GDestroyNotify free_argument;
} Task;

static void task_free(Task *task)
{
    close_fd(&task->fd);
    g_atomic_int_add(&task->room->taken, -1);
    g_atomic_int_add(task->room->all, -1);
    egress_unref(task->egress);
    task->free_argument(task->argument);
    g_free(task);
}

static void run_task(void *data)
{
    Task *task = data;
    task->serve(task->egress, &task->fd, task->argument);
    task_free(task);
}

static bool start_task(Task wanted, Workers *workers)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    Task *task = g_memdup2(&wanted, sizeof wanted);
    task->egress = g_atomic_rc_box_acquire(wanted.egress);
    /* A sandbox takes no more than it leaves, so that a few cannot keep all others out. */
    int own = g_atomic_int_add(&task->room->taken, 1), all = g_atomic_int_add(task->room->all, 1);
    bool has_room = own < task->room->most &&
                    (rlim_t)all + (rlim_t)own < descriptors.rlim_cur / DESCRIPTORS_PER_TASK;
    if (has_room)
        workers_start(workers, run_task, task);
    else
        task_free(task);
    return has_room;
}

static void report_crowding(Egress *egress, int *fd, const void *argument)
{
    egress_report(egress, &(Incident){"any host", .failure = "too many connections are open"});
}

void egress_start(Egress *egress, EgressTask *serve, int fd, void *argument,
                  GDestroyNotify free_argument, Workers *workers)
{
    if (!start_task((Task){egress, &egress->connections, serve, fd, argument, free_argument},
                    workers))
        start_task((Task){egress, &egress->lookups, report_crowding, -1, NULL, g_free}, workers);
}

char *egress_name_of(Egress *egress, guint32 address)
{
    LOCKED(&egress->lock);
    guint32 index = address - SANDBOX_FIRST_NAME;
    if (index < egress->names->len)
        return g_strdup(egress->names->pdata[index]);
    Address bare = address_from_ipv4(address);
    return address == INADDR_LOOPBACK ? g_strdup("localhost") : address_text(&bare);
}

/* Leaves the answer empty if there are no addresses left. */
static void assign_address(Egress *egress, const char *name, Buffer *answer)
{
    LOCKED(&egress->lock);
    guint32 address = GPOINTER_TO_UINT(g_hash_table_lookup(egress->addresses, name));
    if (!address && egress->names->len == EGRESS_NAMES_MAX)
        return;
    if (!address) {
        char *kept = g_strdup(name);
        address = SANDBOX_FIRST_NAME + egress->names->len;
        g_ptr_array_add(egress->names, kept);
        g_hash_table_insert(egress->addresses, kept, GUINT_TO_POINTER(address));
    }
    g_autoptr(GArray) ports = hosts_open_ports(&egress->rules, name);
    put_u32(answer, address);
    for (guint i = 0; i < MIN(ports->len, LOOKUP_PORTS_MAX); i++)
        put_u32(answer, g_array_index(ports, guint16, i));
}

typedef struct {
    bool is_noted;
    char name[HOST_SIZE];
} Question;

/* Nothing is resolved here, so a name that is only looked up carries nothing out. */
static void answer_question(Egress *egress, int *fd, const void *argument)
{
    const Question *question = argument;
    char name[HOST_SIZE];
    bool is_name = host_normalize(question->name, name);
    Verdict verdict = is_name ? decide(egress, name, ANY_PORT, NULL, NULL) : VERDICT_NOT_A_NAME;
    auto_frame Frame answer = {.type = LOOKUP_ANSWER};
    if (verdict == VERDICT_ALLOWED)
        assign_address(egress, name, &answer.payload);
    else
        put_u32(&answer.payload, 0);
    if (verdict != VERDICT_ALLOWED && question->is_noted)
        egress_report(egress, &(Incident){is_name ? name : question->name, ANY_PORT, verdict});
    Wait wait = wait_for(ANSWER_TIMEOUT_MS, egress->closed);
    if (io_set_nonblocking(*fd))
        frame_send(*fd, &answer, &wait);
}

void egress_look_up(Egress *egress, const char *name, bool is_noted, int fd, Workers *workers)
{
    /* What is cut here is too long for a name even so. */
    Question *question = g_new(Question, 1);
    question->is_noted = is_noted;
    g_strlcpy(question->name, name, sizeof question->name);
    start_task((Task){egress, &egress->lookups, answer_question, fd, question, g_free}, workers);
}
