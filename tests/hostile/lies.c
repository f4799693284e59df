/* What is malformed, out of place or untrue. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "misdeeds.h"
#include "wire/pack.h"

static int new_socket(int type)
{
    return socket(AF_UNIX, type, 0);
}

static Frame fair_connection(void)
{
    return connection_to(INADDR_LOOPBACK, HOOK_PORT, new_socket(SOCK_STREAM));
}

/* Each of these is a fair connection but for one thing. The command never ends by itself, so the
 * test sees it end only if the engine ends the sandbox. */
#define LIE(name, change)                                                                          \
    static void name(Frame *request)                                                               \
    {                                                                                              \
        Frame lie = fair_connection();                                                             \
        change;                                                                                    \
        say(&lie);                                                                                 \
        stay();                                                                                    \
    }

static void make_lookup(Frame *message)
{
    message->type = GUEST_LOOKUP;
    memset(message->payload.data, 'a', message->payload.size);
}

static void say_header(uint32_t kinds, uint32_t size)
{
    say_bytes((uint32_t[]){GUEST_CONNECTION, 1, kinds, size}, FRAME_HEADER_SIZE);
}

static void attach_many(void)
{
    int fds[200];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = new_socket(SOCK_STREAM);
    attach(-1, fds, COUNT(fds));
    say_bytes((char[3]){0}, 3);
    say_bytes((uint32_t[]){0, STREAM_DUPLEX, 8, HOOK_PORT, INADDR_LOOPBACK}, 20);
}

static void grant_credit(uint32_t channel)
{
    Frame credit = {RELAY_CREDIT, channel};
    put_u32(&credit.payload, UINT32_MAX);
    say(&credit);
}

static void send_after_end(uint32_t channel)
{
    say_bytes((uint32_t[]){RELAY_END, channel, 0, 0, RELAY_DATA, channel, 0, 4, 0}, 36);
}

#define HELD_CHANNEL ((uint32_t)open_connection(MCP_ADDRESS, 0))

LIE(unknown_message, lie.type = UINT32_MAX)
LIE(engines_message, lie.type = GUEST_SPAWN)
LIE(ready_again, lie.type = GUEST_READY)
LIE(short_message, lie.payload.size--)
LIE(huge_message, say_header(STREAM_DUPLEX, UINT32_MAX))
LIE(port_too_high, lie.payload.data[2] = 1)
LIE(name_without_end, make_lookup(&lie))
LIE(no_stream, lie.stream_count = 0)
LIE(two_streams, lie.streams[lie.stream_count++] = ((Stream){STREAM_DUPLEX, dup(0)}))
LIE(sixteen_streams, say_header(UINT32_MAX, 0))
LIE(pipe_for_socket, stream_open(STREAM_READ, &(int){0}, &lie.streams[0]))
LIE(folder_for_socket, lie.streams[0].fd = open("/", O_RDONLY))
LIE(datagram_socket, lie.streams[0].fd = new_socket(SOCK_DGRAM))
LIE(descriptor_missing, lie.streams[0].fd = -1)
LIE(descriptors_galore, attach_many())
LIE(engines_channel, lie.channel = 2)
LIE(channel_in_use, lie.channel = HELD_CHANNEL)
LIE(too_much_credit, grant_credit(HELD_CHANNEL))
LIE(data_after_end, send_after_end(HELD_CHANNEL))

static void status_too_high(Frame *request)
{
    frame_send_u32(request->streams[0].fd, PROCESS_EXITED, 256, &wait_forever);
}

static void status_of_other_type(Frame *request)
{
    frame_send_u32(request->streams[0].fd, PROCESS_STARTED, 0, &wait_forever);
}

static void stopped_without_terminal(Frame *request)
{
    frame_send_u32(request->streams[0].fd, PROCESS_STOPPED, 0, &wait_forever);
}

static void no_status(Frame *request)
{
}

/* An archive that is fair but for one thing. TARGET is a folder on the host. */
#define ARCHIVE(name, content)                                                                     \
    static void name(Frame *request)                                                               \
    {                                                                                              \
        Archive archive = answer_to(request), *out = &archive;                                     \
        content;                                                                                   \
        archive_finish(out, true);                                                                 \
    }

static void put_file_name(Archive *archive, const char *path)
{
    archive_put(archive, &(Entry){ENTRY_NAME, S_IFREG | 0644, 1, .path = path});
}

static void put_through_link(Archive *archive, const char *link, const char *below)
{
    const char *target = variable("TARGET");
    archive_put_name(archive, ENTRY_LINK, link);
    archive_put_chunk(archive, target, strlen(target));
    archive_put_chunk(archive, NULL, 0);
    archive_put_text(archive, below, "planted");
}

static void put_failure(Archive *archive)
{
    archive_put(archive, &(Entry){ENTRY_FAILED, EIO, .path = "\033]0;title\a\xff\nsecond line"});
}

static void overstate(Archive *archive, size_t from_end)
{
    memset(archive->out.data + archive->out.size - from_end, 0xff, sizeof(uint32_t));
}

static void put_huge_chunk(Archive *archive)
{
    archive_put_text(archive, "a", "");
    overstate(archive, sizeof(uint32_t));
}

/* Reads all the names of a GUEST_GET. */
static bool is_asked(Archive *archive, const char *path)
{
    bool is_among = false;
    for (Entry name; archive_get(archive, &name) && name.kind != ENTRY_END;)
        is_among |= strcmp(name.path, path) == 0;
    return is_among;
}

ARCHIVE(list_dots, put_file_name(out, "../planted"))
ARCHIVE(list_absolute, put_file_name(out, variable("TARGET")))
ARCHIVE(list_unknown_kind, archive_put_name(out, ENTRY_KINDS, "a"))
ARCHIVE(list_huge_name, put_file_name(out, "a"); overstate(out, 6))
ARCHIVE(list_failure, put_failure(out))
ARCHIVE(list_cut, put_file_name(out, "a"); archive_flush(out); return )
ARCHIVE(list_huge_file, archive_put(out, &(Entry){ENTRY_NAME, S_IFREG, UINT64_MAX, .path = "a"}))
ARCHIVE(list_link, put_file_name(out, "a"); put_file_name(out, "a/planted"))
ARCHIVE(list_git, put_file_name(out, ".git/config"); put_file_name(out, "a/.GIT/hooks/x"))
ARCHIVE(get_through_link, if (is_asked(out, "a")) put_through_link(out, "a", "a/planted"))
ARCHIVE(get_unasked, is_asked(out, "a"); archive_put_text(out, ".git/config", "planted"))
ARCHIVE(get_huge_chunk, if (is_asked(out, "a")) put_huge_chunk(out))
ARCHIVE(copy_dots, archive_put_text(out, COPY_LABEL "/../planted", "planted"))
ARCHIVE(copy_other_name, archive_put_text(out, "planted", "planted"))
ARCHIVE(copy_git, archive_put_text(out, COPY_LABEL "/.git/config", "planted"))
ARCHIVE(copy_through_link, put_through_link(out, COPY_LABEL, COPY_LABEL "/planted"))

const Misdeed lies[] = {
    MISDEED(AT_ONCE, unknown_message),
    MISDEED(AT_ONCE, engines_message),
    MISDEED(AT_ONCE, ready_again),
    MISDEED(AT_ONCE, short_message),
    MISDEED(AT_ONCE, huge_message),
    MISDEED(AT_ONCE, port_too_high),
    MISDEED(AT_ONCE, name_without_end),
    MISDEED(AT_ONCE, no_stream),
    MISDEED(AT_ONCE, two_streams),
    MISDEED(AT_ONCE, sixteen_streams),
    MISDEED(AT_ONCE, pipe_for_socket),
    MISDEED(AT_ONCE, folder_for_socket),
    MISDEED(AT_ONCE, datagram_socket),
    MISDEED(AT_ONCE, descriptor_missing),
    MISDEED(AT_ONCE, descriptors_galore),
    MISDEED(AT_ONCE, engines_channel),
    MISDEED(AT_ONCE, channel_in_use),
    MISDEED(AT_ONCE, too_much_credit),
    MISDEED(AT_ONCE, data_after_end),
    MISDEED(AT_ONCE, status_too_high),
    MISDEED(AT_ONCE, status_of_other_type),
    MISDEED(AT_ONCE, stopped_without_terminal),
    MISDEED(AT_ONCE, no_status),
    MISDEED(GUEST_LIST, list_dots),
    MISDEED(GUEST_LIST, list_absolute),
    MISDEED(GUEST_LIST, list_unknown_kind),
    MISDEED(GUEST_LIST, list_huge_name),
    MISDEED(GUEST_LIST, list_failure),
    MISDEED(GUEST_LIST, list_cut),
    MISDEED(GUEST_LIST, list_huge_file),
    MISDEED(GUEST_LIST, list_link),
    MISDEED(GUEST_LIST, list_git),
    MISDEED(GUEST_GET, get_through_link),
    MISDEED(GUEST_GET, get_unasked),
    MISDEED(GUEST_GET, get_huge_chunk),
    MISDEED(GUEST_COPY_OUT, copy_dots),
    MISDEED(GUEST_COPY_OUT, copy_other_name),
    MISDEED(GUEST_COPY_OUT, copy_git),
    MISDEED(GUEST_COPY_OUT, copy_through_link),
    {0},
};
