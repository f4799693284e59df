/* The guest's own code, dynamically linked so that the sanitizers see it, on both carriers. */
#include "guest/guest.h"

#include <netinet/in.h>
#include <signal.h>

#include "rig.h"
#include "sandbox/process.h"
#include "sandbox/snapshot.h"
#include "sandbox/transfer.h"
#include "unit.h"

static void serve_passing(int in, int out)
{
    guest_serve(in, out, true, NETWORK_NONE);
}

static void serve_relaying(int in, int out)
{
    guest_serve(in, out, false, NETWORK_NONE);
}

#define TEST_ON_BOTH(name)                                                                         \
    static void name(Rig *rig, const Scratch *folder);                                             \
    TEST(name)                                                                                     \
    {                                                                                              \
        for (int passes = 0; passes < 2; passes++) {                                               \
            g_autoptr(Scratch) folder = unit_folder();                                             \
            g_autoptr(Rig) rig = rig_new(passes ? serve_passing : serve_relaying, passes);         \
            name(rig, folder);                                                                     \
        }                                                                                          \
    }                                                                                              \
    static void name(Rig *rig, const Scratch *folder)

static Process *start(Rig *rig, const Scratch *folder, const char *script)
{
    ProcessSpec spec = {folder->path, STRV("sh", "-c", script),
                        STRV("PATH=/usr/bin:/bin", "WORD=given")};
    return must(process_start(rig->sandbox, &spec, NULL));
}

static char *read_all(Rig *rig, int fd)
{
    GString *text = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t got; (got = io_read(fd, chunk, sizeof chunk, &rig->wait));) {
        g_assert_cmpint(got, >, 0);
        g_string_append_len(text, chunk, got);
    }
    return g_string_free(text, FALSE);
}

static int status_of(Rig *rig, Process *process)
{
    int status;
    g_assert_true(process_wait(process, &rig->wait, &status, NULL));
    return status;
}

TEST_ON_BOTH(a_process_has_its_streams_and_status)
{
    g_autoptr(Process) process =
        start(rig, folder, "cat; echo $WORD >&2; head -c 2000000 /dev/zero | tr '\\0' x; exit 3");
    g_assert_true(io_write(process->input, "in", 2, &rig->wait));
    close_fd(&process->input);
    g_autofree char *output = read_all(rig, process->output);
    g_autofree char *errors = read_all(rig, process->errors);
    g_assert_true(g_str_has_prefix(output, "inxxx"));
    g_assert_cmpuint(strlen(output), ==, 2000002);
    g_assert_cmpstr(errors, ==, "given\n");
    g_assert_cmpint(status_of(rig, process), ==, 3);
}

TEST_ON_BOTH(output_ends_with_the_process_and_not_with_its_children)
{
    g_autoptr(Process) process = start(rig, folder, "exec 3<&0; cat <&3 & echo done");
    g_autofree char *output = read_all(rig, process->output);
    g_assert_cmpstr(output, ==, "done\n");
    g_assert_cmpint(status_of(rig, process), ==, 0);
}

TEST_ON_BOTH(signals_and_broken_pipes_reach_a_process)
{
    g_autoptr(Process) waiting = start(rig, folder, "exec cat");
    g_autoptr(Process) writing = start(rig, folder, "exec yes");
    process_signal(waiting, SIGTERM);
    close_fd(&writing->output);
    g_assert_cmpint(status_of(rig, waiting), ==, 128 + SIGTERM);
    g_assert_cmpint(status_of(rig, writing), ==, 128 + SIGPIPE);
}

TEST_ON_BOTH(files_go_in_are_listed_and_come_out)
{
    unit_assert_sh(
        folder, "mkdir -p root/.git; touch root/.git/x root/old root/same; mkfifo root/pipe", "");
    g_autofree char *root = g_build_filename(folder->path, "root", NULL);
    g_autofree char *into = g_build_filename(folder->path, "into", NULL);
    g_autoptr(Snapshot) before = snapshot_take_folder(rig->sandbox, root, &rig->wait, NULL);
    g_assert_cmpuint(g_hash_table_size(before), ==, 3);

    auto_archive Archive archive = {.fd = -1};
    g_assert_true(transfer_open(rig->sandbox, GUEST_PUT, root, NULL, &rig->wait, &archive, NULL));
    bool written = archive_put_text(&archive, "a/new", "text") &&
                   archive_put_name(&archive, ENTRY_REMOVE, "old");
    g_assert_true(transfer_confirm(&archive, written, NULL));

    g_autoptr(Snapshot) after = snapshot_take_folder(rig->sandbox, root, &rig->wait, NULL);
    g_autoptr(GHashTable) changes = snapshot_changes(before, after);
    g_assert_cmpuint(g_hash_table_size(changes), ==, 2);
    g_hash_table_add(changes, g_strdup("pipe"));
    g_autoptr(GHashTable) unreadable = string_set_new();
    g_autoptr(GHashTable) fetched =
        transfer_fetch(rig->sandbox, root, changes, into, unreadable, &rig->wait, NULL);
    g_assert_cmpuint(g_hash_table_size(fetched), ==, 1);
    g_assert_true(g_hash_table_contains(unreadable, "pipe"));
    unit_assert_sh(folder, "cat into/a/new", "text");
}

TEST_ON_BOTH(a_connection_to_a_port_reaches_the_engine)
{
    /* A port that was free a moment ago. */
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert_no_errno(bind(fd, (struct sockaddr *)&address, sizeof address));
    g_assert_no_errno(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    close_fd(&fd);
    sandbox_listen(rig->sandbox, ntohs(address.sin_port));
    /* Requests are served in order, so the port is open once this has run. */
    g_autoptr(Process) process = start(rig, folder, "true");
    g_assert_cmpint(status_of(rig, process), ==, 0);

    fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_assert_no_errno(connect(fd, (struct sockaddr *)&address, sizeof address));
    g_assert_true(io_write(fd, "hello", 5, &rig->wait));
    close_fd(&fd);
    g_assert_true(io_wait(rig->connected, POLLIN, &rig->wait));
    g_autofree char *heard = read_all(rig, rig->connection);
    g_assert_cmpstr(heard, ==, "hello");
}
