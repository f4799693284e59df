#include "engine/warden.h"

#include <sys/statvfs.h>

#include "base/files.h"
#include "base/pulse.h"
#include "sandbox/limits.h"
#include "sandbox/transfer.h"
#include "wire/scope.h"

#define TICK_MS 500
/* Counting may take no more than this share of the time. */
#define COUNTS_PER_PAUSE 10
/* Somebody else may free space as fast as a sandbox takes it. */
#define RECOUNT_MS (5 * 60 * 1000)
#define REMOTE_COUNT_MS 5000
/* A sandbox that is over its limit must still be able to run the command that makes room. */
#define SLACK ((guint64)4 << 20)

struct Warden {
    Workers thread;
    int changed; /* A flag. */
    pthread_mutex_t lock;
    GPtrArray *wards; /* Those that are not resting. */
    bool is_asleep, is_stopping;
};

struct Ward {
    Warden *warden;
    char *folder;
    Limits limits;
    Journal *journal;

    /* Under the warden's lock, which is taken after the one below. */
    bool is_resting, was_stirred;
    guint64 free_on_waking; /* Or 0. What the disk lost while it rested was not its doing. */

    pthread_mutex_t lock; /* Guards all below. */
    Sandbox *sandbox;     /* NULL once it has ended. */
    LimitsReached reached;
    guint64 free_space; /* At the latest look. */
    guint64 at_most;    /* What it can be using: the latest count, and all that was lost since. */
    guint64 tolerated;
    bool is_counted, may_have_grown;
    gint64 counted_at, next_count;
    int measuring; /* The stream on which a remote guest is to answer, or -1. */
};

static guint64 free_space_in(const char *folder)
{
    struct statvfs disk = {0};
    statvfs(folder, &disk);
    return (guint64)disk.f_bfree * disk.f_frsize;
}

static void judge(Ward *ward, guint64 used)
{
    ward->next_count = now_ms() + (now_ms() - ward->counted_at) * COUNTS_PER_PAUSE;
    if (ward->is_counted && used > ward->tolerated) {
        ward->reached.disk++;
        journal_add_limit(ward->journal, "disk", ward->limits.disk);
        sandbox_kill_processes(ward->sandbox);
    }
    ward->at_most = used;
    ward->tolerated = used > ward->limits.disk ? used + SLACK : ward->limits.disk;
    ward->is_counted = true;
    ward->may_have_grown = false;
}

static void count_files(Ward *ward)
{
    ward->counted_at = now_ms();
    judge(ward, folder_size(ward->folder));
}

/* It asks on one look and hears on a later one, so a slow or paused machine holds nobody up. */
static void count_remote_files(Ward *ward)
{
    auto_archive Archive answer = {.fd = -1};
    Entry entry;
    if (ward->measuring < 0 &&
        now_ms() >= MAX(ward->next_count, ward->counted_at + REMOTE_COUNT_MS)) {
        ward->counted_at = now_ms();
        transfer_open(ward->sandbox, GUEST_MEASURE, "", NULL, &wait_forever, &answer, NULL);
        ward->measuring = steal_fd(&answer.fd);
    } else if (poll(&(struct pollfd){ward->measuring, POLLIN, 0}, 1, 0) > 0) {
        answer = (Archive){steal_fd(&ward->measuring), wait_for(TICK_MS, -1)};
        if (archive_get(&answer, &entry))
            judge(ward, entry.size);
        ward->next_count = MIN(ward->next_count, now_ms() + RECOUNT_MS);
    }
}

static guint64 take_former_free_space(Ward *ward)
{
    LOCKED(&ward->warden->lock);
    guint64 former = ward->free_on_waking ? ward->free_on_waking : ward->free_space;
    ward->free_on_waking = 0;
    return former;
}

static bool is_due(const Ward *ward)
{
    return !ward->is_counted || ward->at_most > ward->tolerated ||
           (ward->may_have_grown && now_ms() > ward->counted_at + RECOUNT_MS);
}

static void check_disk(Ward *ward, bool is_urgent)
{
    if (sandbox_is_remote(ward->sandbox)) {
        count_remote_files(ward);
        return;
    }
    guint64 former = take_former_free_space(ward), free_space = free_space_in(ward->folder);
    ward->at_most += former - MIN(free_space, former);
    ward->may_have_grown |= free_space != former;
    ward->free_space = free_space;
    if (is_due(ward) && (is_urgent ? ward->is_counted : now_ms() >= ward->next_count))
        count_files(ward);
}

LimitsReached ward_check_after(Ward *ward, const Process *ended)
{
    LOCKED(&ward->lock);
    guint64 kills = sandbox_memory_kills(ward->sandbox, ended);
    if (kills > ward->reached.memory) {
        ward->reached.memory = kills;
        journal_add_limit(ward->journal, "memory", ward->limits.memory);
    }
    check_disk(ward, true);
    return ward->reached;
}

LimitsReached ward_check(Ward *ward)
{
    return ward_check_after(ward, NULL);
}

LimitsReached ward_record(Ward *ward)
{
    LOCKED(&ward->lock);
    return ward->reached;
}

static void ward_clear(void *data)
{
    Ward *ward = data;
    g_free(ward->folder);
    close_fd(&ward->measuring);
    journal_unref(ward->journal);
}

static void *ward_ref(const void *ward, void *unused)
{
    return g_atomic_rc_box_acquire((void *)ward);
}

static void ward_unref(void *ward)
{
    g_atomic_rc_box_release_full(ward, ward_clear);
}

/* The warden's lock must be held. */
static void enlist(Ward *ward)
{
    Warden *warden = ward->warden;
    g_ptr_array_add(warden->wards, ward_ref(ward, NULL));
    if (warden->is_asleep)
        flag_raise(warden->changed);
}

static void on_stirred(void *data)
{
    Ward *ward = data;
    guint64 free_space = free_space_in(ward->folder);
    LOCKED(&ward->warden->lock);
    ward->was_stirred = true;
    if (!ward->is_resting)
        return;
    ward->is_resting = false;
    ward->free_on_waking = free_space;
    enlist(ward);
}

static void rest_unless_stirred(Ward *ward, bool may_rest)
{
    LOCKED(&ward->warden->lock);
    ward->is_resting = may_rest && !ward->was_stirred;
    ward->was_stirred = false;
    if (ward->is_resting)
        g_ptr_array_remove_fast(ward->warden->wards, ward);
}

/* It is found still before the disk is looked at, so that this look sees its last write. */
static void visit(Ward *ward)
{
    LOCKED(&ward->lock);
    if (!ward->sandbox)
        return;
    bool is_still = sandbox_is_still(ward->sandbox, on_stirred, ward);
    check_disk(ward, false);
    rest_unless_stirred(ward, is_still && !is_due(ward));
}

/* NULL when it is time to stop. */
static GPtrArray *list_wards(Warden *warden)
{
    LOCKED(&warden->lock);
    flag_lower(warden->changed);
    warden->is_asleep = !warden->wards->len;
    return warden->is_stopping ? NULL : g_ptr_array_copy(warden->wards, ward_ref, NULL);
}

static void patrol(void *data)
{
    Warden *warden = data;
    for (GPtrArray *wards; (wards = list_wards(warden));) {
        Wait pause = wards->len ? wait_for(TICK_MS, -1) : wait_forever;
        int pulse = pulse_set(0);
        io_wait(warden->changed, POLLIN, &pause);
        pulse_set(pulse);
        for (guint i = 0; i < wards->len; i++)
            visit(wards->pdata[i]);
        g_ptr_array_unref(wards);
    }
}

Warden *warden_new(void)
{
    Warden *warden = g_new0(Warden, 1);
    warden->changed = flag_new();
    warden->wards = g_ptr_array_new_with_free_func(ward_unref);
    workers_start(&warden->thread, patrol, warden);
    return warden;
}

void warden_free(Warden *warden)
{
    pthread_mutex_lock(&warden->lock);
    warden->is_stopping = true;
    flag_raise(warden->changed);
    pthread_mutex_unlock(&warden->lock);
    workers_wait(&warden->thread);
    close(warden->changed);
    g_ptr_array_unref(warden->wards);
    g_free(warden);
}

Ward *ward_new(Warden *warden, Sandbox *sandbox, const char *folder, bool is_new,
               const Limits *limits, Journal *journal)
{
    Ward *ward = g_atomic_rc_box_new(Ward);
    *ward = (Ward){
        .warden = warden,
        .folder = g_strdup(folder),
        .limits = *limits,
        .journal = journal_ref(journal),
        .sandbox = sandbox,
        .free_space = free_space_in(folder),
        .tolerated = limits->disk,
        .is_counted = is_new,
        .counted_at = now_ms(),
        .measuring = -1,
    };
    LOCKED(&warden->lock);
    enlist(ward);
    return ward;
}

void ward_free(Ward *ward)
{
    if (!ward)
        return;
    pthread_mutex_lock(&ward->lock);
    sandbox_is_still(g_steal_pointer(&ward->sandbox), NULL, NULL);
    pthread_mutex_unlock(&ward->lock);
    Warden *warden = ward->warden;
    pthread_mutex_lock(&warden->lock);
    g_ptr_array_remove_fast(warden->wards, ward);
    pthread_mutex_unlock(&warden->lock);
    ward_unref(ward);
}

static json_t *describe(json_t *value, const char *enforced_by, const char *otherwise)
{
    return json_pack("{so sb ss}", "value", value, "enforced", enforced_by != NULL, "by",
                     enforced_by ? enforced_by : otherwise);
}

json_t *limits_describe(const Limits *limits, const Provider *provider, const Machine *machine)
{
    Enforcement by = provider_enforcement(provider);
    bool has_rlimit = !machine || machine_counts_processes(machine);
    return json_pack(
        "{so so so so}", "cpus", describe(json_real(limits->cpus), by.cpus, "affinity"), "memory",
        describe(json_integer((json_int_t)limits->memory), by.memory, "watchdog"), "processes",
        describe(json_integer(limits->processes), by.processes,
                 has_rlimit ? "rlimit" : "the provider's own, if any"),
        "disk", describe(json_integer((json_int_t)limits->disk), by.disk, "watchdog"));
}
