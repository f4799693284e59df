/* What anybody can send to a remote machine's port, and what the machine or its provider can send
 * back. */
#include "fuzz.h"

#include "ducts.h"
#include "http/websocket.h"
#include "provider/remote/porter.h"
#include "station/upgrade.h"
#include "station/websocket.h"
#include "wire/tether.h"

#define SAID "Bytes that the tether keeps until the peer has them."

/* The proof is checked against the engine's, whose SHA-1 is GLib's. */
static void try_upgrade(Reader input)
{
    g_auto(Pair) peer = pair_saying(input);
    bool is_accepted = upgrade_accept(peer.near, &wait_forever);
    g_autoptr(GString) answer = drain(peer.far), unread = drain(peer.near);
    g_assert_true(is_accepted == g_str_has_prefix(answer->str, "HTTP/1.1 101 "));
    if (!is_accepted)
        return;

    g_autofree char *head = text_of((Reader){input.at, input.left - unread->len});
    g_assert_cmpmem(input.at + input.left - unread->len - 4, 4, "\r\n\r\n", 4);
    const char *value = strchr(strcasestr(head, "\r\nsec-websocket-key:"), ':') + 1;
    g_autofree char *key = g_strndup(value + strspn(value, " \t"), 24);
    g_autofree char *proof = websocket_proof(key);
    g_assert_nonnull(strstr(answer->str, proof));
}

static void collect(void *all, bool is_text, const void *bytes, size_t size)
{
    g_string_append_len(all, bytes, (gssize)size);
}

static void try_websocket(Reader input)
{
    g_auto(Pair) peer = pair_saying(input), station = pair_new();
    pair_say(&station, SAID SAID SAID, strlen(SAID SAID SAID));
    websocket_carry(peer.near, station.near);
    g_autoptr(GString) passed = drain(station.far), answered = drain(peer.far);
    g_autoptr(GString) meant = messages_in(input, false, collect);
    g_autoptr(GString) heard = messages_in(reader_of_text(answered), true, collect);
    g_assert_true(begins(reader_of_text(passed), reader_of_text(meant)));
    g_assert_cmpuint(passed->len, <=, input.left);
    g_assert_true(g_str_has_prefix(SAID SAID SAID, heard->str));
}

/* A carrier that breaks the rules is cut, and the next piece comes on a new one. */
static void try_tether(Reader input)
{
    g_auto(Pair) inner = pair_new(), carrier = {-1, -1};
    pair_say(&inner, SAID, strlen(SAID));
    Tether tether = tether_new(steal_fd(&inner.near));
    size_t delivered = 0;
    for (g_auto(Pieces) pieces = {input, 1}; pieces_next(&pieces);) {
        if (tether.carrier < 0) {
            pair_clear(&carrier);
            carrier = pair_new();
            g_assert_true(tether_attach(&tether, carrier.near, tether.acknowledged));
        }
        pair_say(&carrier, pieces.bytes, pieces.size);
        tether_step(&tether);
        tether_wants(&tether, (struct pollfd[2]){0});

        g_autoptr(GString) passed = drain(inner.far);
        delivered += passed->len;
        g_assert_cmpuint(delivered, <=, tether.received);
        g_assert_cmpuint(tether.received, <=, input.left);
        g_assert_cmpuint(tether.sent, <=, tether.kept.size);
        g_assert_cmpuint(tether.acknowledged + tether.kept.size, ==, strlen(SAID));
        g_assert_cmpmem(tether.kept.data, tether.kept.size, &SAID[tether.acknowledged],
                        tether.kept.size);
    }
    tether_clear(&tether);
}

/* Only a machine that is there for one sandbox may become it, whatever its porter says. */
static void try_porter(Reader input)
{
    g_auto(Pair) porter = pair_saying(input);
    g_autoptr(Settings) settings = must(settings_parse("", 0, NULL));
    g_autoptr(GHashTable) files = string_map_new();
    /* It cannot be saved there, which is the last step and would wait for the disk. */
    g_autoptr(Record) record = record_new("/dev/null", "docker", "nowhere");
    Driver driver = {.is_disposable = input.left % 2, .is_container = true};
    MachineSpec spec = {.project_inside = "/workspace", .files = files, .settings = settings};
    Machine machine = {.stream = porter.near};
    g_autoptr(GError) error = NULL;
    explained(
        porter_build(&(Handover){&spec, &(Account){&driver}, record, NULL, &machine, &wait_forever},
                     &error),
        &error);
    g_assert_true(!machine.isolation || g_str_equal(machine.isolation, ISOLATION_NESTED) ||
                  (driver.is_disposable && g_str_equal(machine.isolation, ISOLATION_IN_PLACE)));
    g_strfreev(machine.variables);
}

const Target station_target = {
    "station",
    1024, /* Any more, and a socket could not hold an answer to each frame. */
    "station/upgrade.c station/websocket.c wire/tether.c http/outgoing.c "
    "provider/docker/pull.c provider/remote/duct.c provider/remote/porter.c",
    {
        {"upgrade", try_upgrade},
        {"websocket", try_websocket},
        {"tether", try_tether},
        {"porter", try_porter},
        {"head", try_head},
        {"pieces", try_pieces},
        {"channels", try_channels},
        {"pull", try_pull, true},
    },
};
