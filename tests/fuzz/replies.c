#include "replies.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/files.h"
#include "engine/sandbox_files.h"
#include "provider/remote/driver.h"
#include "sandbox/dial.h"
#include "sandbox/entries.h"
#include "sandbox/limits.h"
#include "sandbox/process.h"
#include "sandbox/saving.h"
#include "sandbox/transfer.h"

#define NEXT_ANSWER "\n--\n"
#define FOLDER "/top"
/* Far more turns of the loop than an input has frames. */
#define TURNS_MAX 10000
#define SAVED_MAX 3000

typedef struct {
    Machine machine;
    Hub hub; /* With no thread. */
    Pair link;
    Sandbox *sandbox;
    Reader answers;
    Frame request; /* The latest, whose streams stay open until the next. */
    bool is_lost;
} Guest;

/* Provider.create() is given nothing of ours. */
static Guest *starting;

static Machine *create(const MachineSpec *spec, const Wait *wait, GError **error)
{
    return &starting->machine;
}

static void leave_alone(Machine *machine)
{
}

static bool is_still(Machine *machine)
{
    return true;
}

static const Provider provider = {
    "fuzz", create, leave_alone, leave_alone, .driver = &(const Driver){0}, .is_still = is_still};

static Reader take_answer(Reader *answers)
{
    const uint8_t *end =
        answers->left ? memmem(answers->at, answers->left, NEXT_ANSWER, strlen(NEXT_ANSWER)) : NULL;
    Reader answer = {answers->at, end ? (size_t)(end - answers->at) : answers->left};
    take_skip(answers, answer.left + (end ? strlen(NEXT_ANSWER) : 0));
    return answer;
}

/* A still sandbox has each request's sender call this before it waits, so no thread is needed. */
static void answer_request(void *data)
{
    Guest *guest = data;
    frame_clear(&guest->request);
    g_assert_true(frame_receive_with_streams(guest->link.far, GUEST_REQUEST_MAX, &wait_forever,
                                             &guest->request));
    Reader answer = take_answer(&guest->answers);
    int stream = guest->request.streams[0].fd;
    pair_say(&(Pair){-1, stream}, answer.at, answer.left);
    shutdown(stream, SHUT_WR);
    g_assert_true(sandbox_is_still(guest->sandbox, answer_request, guest));
}

static void take_socket(const Guest *guest, int fd)
{
    struct stat status;
    g_assert_true(!guest->is_lost && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode));
    close(fd);
}

static void on_connection(void *guest, uint32_t address, uint16_t port, int fd)
{
    take_socket(guest, fd);
}

static void on_lookup(void *guest, const char *name, bool is_noted, int fd)
{
    g_assert_cmpuint(strlen(name), <, RELAY_CHUNK);
    take_socket(guest, fd);
}

static void on_lost(void *data)
{
    Guest *guest = data;
    g_assert_false(guest->is_lost);
    guest->is_lost = true;
}

static Guest *guest_on(Pair link, bool passes_fds)
{
    Guest *guest = starting = g_new(Guest, 1);
    *guest = (Guest){.hub.loop = must(loop_new()), .link = link};
    guest->machine = (Machine){&provider, dup(link.near), passes_fds, .project_inside = FOLDER};
    SandboxHooks hooks = {on_connection, on_lookup, on_lost, guest};
    guest->sandbox = must(sandbox_start(&guest->hub, &provider, NULL, &hooks, &wait_forever, NULL));
    return guest;
}

static Guest *guest_answering(Reader answers)
{
    Guest *guest = guest_on(pair_new(), true);
    guest->answers = answers;
    g_assert_true(sandbox_is_still(guest->sandbox, answer_request, guest));
    return guest;
}

static void guest_free(Guest *guest)
{
    sandbox_free(guest->sandbox);
    frame_clear(&guest->request);
    pair_clear(&guest->link);
    loop_free(guest->hub.loop);
    g_free(guest);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Guest, guest_free)

void try_unasked(Reader input)
{
    g_autoptr(Guest) guest = guest_on(pair_saying(input), false);
    for (int turns = 0; !guest->is_lost; turns++) {
        g_assert_cmpint(turns, <, TURNS_MAX);
        LoopBatch batch;
        loop_wait(guest->hub.loop, 0, &batch);
        loop_dispatch(guest->hub.loop, &batch);
    }
    g_assert_false(sandbox_is_alive(guest->sandbox));
}

void try_process(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    ProcessSpec spec = {FOLDER, STRV("true"), STRV(NULL), .has_terminal = input.left % 2 == 0,
                        .tells_pid = true};
    g_autoptr(Process) process = must(process_start(guest->sandbox, &spec, NULL));
    g_autoptr(GError) error = NULL;
    guint32 pid;
    if (explained(process_await_pid(process, &wait_forever, &pid, &error), &error))
        g_assert_cmpuint(pid, >, 0);
    for (int status; explained(process_wait(process, &wait_forever, &status, &error), &error);)
        g_assert_true(status == STATUS_STOPPED ? spec.has_terminal : status >= 0 && status <= 255);
}

void try_numbers(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    g_autoptr(GArray) ports = sandbox_list_ports(guest->sandbox, &wait_forever);
    g_assert_cmpuint(ports->len, <=, input.left / sizeof(uint32_t));
    g_assert_cmpuint(sandbox_memory_kills(guest->sandbox, NULL), <=, UINT32_MAX);
    sandbox_freeze(guest->sandbox);
}

static void assert_below(const char *path)
{
    g_autofree char *plain = g_canonicalize_filename(path, NULL);
    g_assert_true(g_str_equal(plain, path) && path_is_within(path, FOLDER));
}

static void check_entry(const json_t *entry)
{
    g_assert_true(json_is_integer(json_object_get(entry, "size")) &&
                  json_get_integer(entry, "size") >= 0);
    g_autoptr(GDateTime) time =
        g_date_time_new_from_iso8601(json_get_string(entry, "modified_at"), NULL);
    g_assert_nonnull(time);
    if (json_get_string(entry, "path"))
        assert_below(json_get_string(entry, "path"));
}

static void check_entries(const json_t *result, const char *sorted_by)
{
    assert_sendable(result);
    const json_t *entries = json_object_get(result, "entries");
    const char *previous = "";
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        check_entry(entry);
        g_assert_cmpstr(previous, <=, json_get_string(entry, sorted_by));
        previous = json_get_string(entry, sorted_by);
    }
}

/* Of a folder, and then of a watch's changes. */
void try_descriptions(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = entry_describe(guest->sandbox, FOLDER, 1, &wait_forever, &error);
    if (explained(result, &error)) {
        check_entry(json_object_get(result, "entry"));
        check_entries(result, "path");
    }
    auto_archive Archive watch = {.fd = -1};
    bool goes_on = entry_watch(guest->sandbox, FOLDER, true, &wait_forever, &watch, &error);
    while (explained(goes_on, &error)) {
        g_autoptr(json_t) change = entry_next_change(&watch, FOLDER, &error);
        if (json_object_get(change, "entry"))
            check_entry(json_object_get(change, "entry"));
        goes_on = change != NULL;
    }
}

/* The same answer, as a folder's entries and as a snapshot, which reads back as it was saved. */
void try_listing(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = sandbox_list_folder(guest->sandbox, FOLDER, &wait_forever, &error);
    if (explained(result, &error))
        check_entries(result, "name");

    guest->answers = input;
    g_autoptr(Snapshot) taken = snapshot_take(guest->sandbox, &wait_forever, &error);
    if (!explained(taken, &error))
        return;
    g_autoptr(Scratch) scratch = must(scratch_new(g_get_tmp_dir(), NULL));
    g_autofree char *file = g_build_filename(scratch->path, "snapshot", NULL);
    g_assert_true(snapshot_save(taken, file, NULL));
    g_autoptr(Snapshot) loaded = must(snapshot_load(file, NULL));
    g_autoptr(GHashTable) changes = snapshot_changes(taken, loaded);
    g_assert_cmpuint(g_hash_table_size(changes), ==, 0);
}

/* The guest cannot add a line to a message. */
static void check_verdict(bool ok, GError **error)
{
    g_assert_true(ok || !strchr((*error)->message, '\n'));
    explained(ok, error);
}

void try_verdicts(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    Sandbox *sandbox = guest->sandbox;
    const Wait *wait = &wait_forever;
    g_auto(Pair) content = pair_saying((Reader){0});
    g_autoptr(GError) error = NULL;
    check_verdict(entry_make_folder(sandbox, FOLDER, wait, &error), &error);
    check_verdict(entry_move(sandbox, FOLDER, "/other", wait, &error), &error);
    check_verdict(entry_write(sandbox, FOLDER, content.near, wait, &(guint64){0}, &error), &error);
    check_verdict(sandbox_write_file(sandbox, FOLDER "/a", "text", 4, wait, &error), &error);
}

static VisitResult assert_asked_for(void *asked, const TreeNode *node)
{
    g_assert_true(g_hash_table_contains(asked, node->path));
    return VISIT_CONTINUE;
}

typedef struct {
    Caller caller;
    int stream;
} Recipient;

static bool take_stream(const Caller *caller, Frame *streams)
{
    ((Recipient *)caller)->stream = steal_fd(&streams->streams[0].fd);
    return true;
}

/* The files that a keep asks for, and then one that a caller does. */
void try_fetch(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    g_autoptr(Scratch) scratch = must(scratch_new(g_get_tmp_dir(), NULL));
    g_autoptr(GHashTable) asked = string_set_new(), unreadable = string_set_new();
    for (const char *const *path = STRV("a", "b", "b/a"); *path; path++)
        g_hash_table_add(asked, g_strdup(*path));
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) fetched = transfer_fetch(guest->sandbox, FOLDER, asked, scratch->path,
                                                   unreadable, &wait_forever, &error);
    check_verdict(fetched, &error);
    g_assert_true(tree_walk(AT_FDCWD, scratch->path, NULL, assert_asked_for, asked));

    Recipient recipient = {{.wait = wait_forever, .send_streams = take_stream}, -1};
    g_autoptr(json_t) sent = sandbox_send_file(guest->sandbox, FOLDER, &recipient.caller, &error);
    g_autoptr(GString) content = drain(recipient.stream);
    close_fd(&recipient.stream);
    g_assert_true(!sent || json_get_integer(sent, "size") == (json_int_t)content->len);
    check_verdict(sent, &error);
}

/* A listing and three folders. What was saved can be put back. */
void try_save(Reader input)
{
    g_autoptr(Guest) guest = guest_answering(input);
    g_autoptr(Scratch) scratch = must(scratch_new(g_get_tmp_dir(), NULL));
    g_autoptr(GError) error = NULL;
    if (!explained(sandbox_save(guest->sandbox, scratch->path, SAVED_MAX, &wait_forever, &error),
                   &error))
        return;
    auto_archive Archive consents = {.fd = -1};
    for (int part = 0; part < 3; part++) {
        archive_finish(&consents, true);
        put_bytes(&consents.out, NEXT_ANSWER, strlen(NEXT_ANSWER));
    }
    guest->answers = reader_of(&consents.out);
    g_autoptr(Snapshot) listing =
        sandbox_restore(guest->sandbox, scratch->path, &wait_forever, &error);
    g_assert_no_error(error);
}
