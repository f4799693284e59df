/* The engine's side of a guest that lies. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/json.h"
#include "base/json_bulk.h"
#include "rig.h"
#include "sandbox/process.h"
#include "sandbox/transfer.h"
#include "unit.h"

static Frame unasked; /* What say_unasked() sends. Set before the fork. */
static const char *wrong_name;

static void say_ready(int out)
{
    frame_send_u32(out, GUEST_READY, GUEST_PROTOCOL, &wait_forever);
}

static void say_unasked(int in, int out)
{
    say_ready(out);
    frame_send(out, &unasked, &wait_forever);
    pause();
}

typedef enum { FAIR, ENGINES_TYPE, NO_STREAM, FILE_FOR_SOCKET, TOO_LONG, FLAWS } Flaw;

/* A connection that is fair but for that. */
static Frame connection_with(Flaw flaw)
{
    Frame message = {.type = flaw == ENGINES_TYPE ? GUEST_SPAWN : GUEST_CONNECTION};
    put_u32(&message.payload, 80);
    put_u32(&message.payload, INADDR_LOOPBACK);
    if (flaw == TOO_LONG)
        put_bytes(&message.payload, (char[RELAY_CHUNK]){0}, RELAY_CHUNK);
    if (flaw != NO_STREAM) {
        int fd = flaw == FILE_FOR_SOCKET ? open("/dev/null", O_RDWR | O_CLOEXEC)
                                         : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        message.streams[message.stream_count++] = (Stream){STREAM_DUPLEX, fd};
    }
    return message;
}

TEST(a_guest_that_reports_a_connection_is_heard)
{
    unasked = connection_with(FAIR);
    g_autoptr(Rig) rig = rig_new(say_unasked, true);
    frame_clear(&unasked);
    g_assert_true(io_wait(rig->connected, POLLIN, &rig->wait));
    g_assert_true(sandbox_is_alive(rig->sandbox));
}

TEST(a_guest_that_says_what_it_may_not_is_killed)
{
    for (Flaw flaw = FAIR + 1; flaw < FLAWS; flaw++) {
        unasked = connection_with(flaw);
        g_autoptr(Rig) rig = rig_new(say_unasked, true);
        frame_clear(&unasked);
        g_assert_true(io_wait(rig->lost, POLLIN, &rig->wait));
        g_assert_false(sandbox_is_alive(rig->sandbox));
        g_assert_false(flag_is_raised(rig->connected));

        g_autoptr(GError) error = NULL;
        g_autoptr(Process) process =
            process_start(rig->sandbox, &(ProcessSpec){"/", STRV("x"), STRV(NULL)}, NULL);
        g_assert_false(process_wait(process, &rig->wait, &(int){0}, &error));
        assert_contains(error->message, "the sandbox ended");
    }
}

static void send_wrong_files(int in, int out)
{
    say_ready(out);
    Frame request;
    frame_receive_with_streams(in, GUEST_REQUEST_MAX, &wait_forever, &request);
    Archive archive = {.fd = request.streams[0].fd, .wait = wait_forever};
    archive_put_name(&archive, ENTRY_LINK, "a");
    archive_put_chunk(&archive, "..", 2);
    archive_put_chunk(&archive, NULL, 0);
    archive_put_text(&archive, wrong_name, "planted");
    archive_finish(&archive, true);
    pause();
}

TEST(a_guest_can_send_only_the_files_that_were_asked_for)
{
    for (const char *const *name = STRV("unasked", "a", "../b", ".git/config", "a/b"); *name;
         name++) {
        wrong_name = *name;
        g_autoptr(Scratch) folder = unit_folder();
        g_autoptr(Rig) rig = rig_new(send_wrong_files, true);
        g_autofree char *into = g_build_filename(folder->path, "into", NULL);
        g_autoptr(GHashTable) paths = string_set_new();
        g_hash_table_add(paths, g_strdup("a"));
        g_hash_table_add(paths, g_strdup("a/b"));
        g_assert_null(transfer_fetch(rig->sandbox, "/", paths, into, NULL, &rig->wait, NULL));
        unit_assert_sh(folder, "find . ! -type d", "./into/a\n");
    }
}

static void say_nothing(int in, int out)
{
    say_ready(out);
    pause();
}

TEST(a_guest_that_stalls_holds_a_caller_only_to_its_deadline)
{
    g_autoptr(Scratch) folder = unit_folder();
    g_autoptr(Rig) rig = rig_new(say_nothing, true);
    g_autoptr(GHashTable) paths = string_set_new();
    g_autoptr(GError) error = NULL;
    Wait brief = wait_for(20, -1);
    g_assert_null(transfer_fetch(rig->sandbox, "/", paths, folder->path, NULL, &brief, &error));
    g_assert_true(error_is(error, ERROR_TIMED_OUT));
}

static size_t count_values(json_t *value)
{
    size_t count = 1;
    for (size_t i = 0; i < json_array_size(value); i++)
        count += count_values(json_array_get(value, i));
    for (void *each = json_object_iter(value); each; each = json_object_iter_next(value, each))
        count += count_values(json_object_iter_value(each));
    return count;
}

static json_t *random_value(GRand *dice, int depth)
{
    static const char *const texts[] = {"\\", "\"", "\\\"", ",[{,[{,[{,[{", "\",[{,[{,[{\\"};
    if (!depth || !g_rand_int_range(dice, 0, 4))
        return json_string(texts[g_rand_int_range(dice, 0, COUNT(texts))]);
    json_t *value = g_rand_boolean(dice) ? json_array() : json_object();
    for (int i = g_rand_int_range(dice, 1, COUNT(texts)); i >= 0; i--)
        if (json_is_array(value))
            json_array_append_new(value, random_value(dice, depth - 1));
        else
            json_object_set_new(value, texts[i], random_value(dice, depth - 1));
    return value;
}

TEST(values_are_counted_whatever_their_strings_hold)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int i = 0; i < 200; i++) {
        g_autoptr(json_t) value = json_pack("[o]", random_value(dice, 3));
        g_autofree char *text = json_to_line(value);
        size_t inside = count_values(value) - 1;
        g_assert_false(json_is_bulky(text, strlen(text), inside));
        g_assert_true(json_is_bulky(text, strlen(text), inside - 1));
    }
}
