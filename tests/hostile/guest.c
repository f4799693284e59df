#include <string.h>
#include <sys/socket.h>

#include "misdeeds.h"
#include "wire/link.h"

/* The kernel's limit for one message. */
#define ATTACHED_MAX 253
#define STATUS_NO_MISDEED 127

static LinkOptions honest;
static const Misdeed *armed[GUEST_MESSAGES];
static char **environment;
/* Odd, as a guest's are, and far above those that the honest part uses. */
static uint32_t next_channel = 0x40000001;

void succeed(Frame *request)
{
    frame_send_u32(request->streams[0].fd, PROCESS_EXITED, 0, &wait_forever);
    frame_clear(request);
}

_Noreturn void stay(void)
{
    for (;;)
        pause();
}

const char *variable(const char *name)
{
    environ = environment;
    return must(getenv(name));
}

bool is_relayed(void)
{
    return !honest.passes_fds;
}

void say_bytes(const void *bytes, size_t size)
{
    io_write(honest.out, bytes, size, &wait_forever);
}

void say(Frame *message)
{
    for (size_t i = 0; is_relayed() && i < message->stream_count; i++, next_channel += 2) {
        close_fd(&message->streams[i].fd);
        message->channel = message->channel ? message->channel : next_channel;
    }
    frame_send(honest.out, message, &wait_forever);
    frame_clear(message);
}

Frame connection_to(uint32_t address, uint32_t port, int fd)
{
    Frame message = {GUEST_CONNECTION, .stream_count = 1, .streams = {{STREAM_DUPLEX, fd}}};
    put_u32(&message.payload, port);
    put_u32(&message.payload, address);
    return message;
}

int open_connection(uint32_t address, uint32_t port)
{
    int ends[2] = {(int)next_channel, -1};
    if (!is_relayed())
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    Frame message = connection_to(address, port, ends[1]);
    say(&message);
    return ends[0];
}

void attach(int socket, const int *fds, size_t count)
{
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(ATTACHED_MAX * sizeof(int))];
    } rights = {{CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(rights.space + CMSG_LEN(0), fds, count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){GUEST_CONNECTION}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    if (sendmsg(socket < 0 ? honest.out : socket, &message, 0) != 1)
        abort();
}

Archive answer_to(const Frame *request)
{
    return (Archive){request->streams[0].fd, wait_forever};
}

static const Misdeed *find(const char *name)
{
    const Misdeed *const tables[] = {lies, floods, stalls};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const Misdeed *misdeed = tables[i]; misdeed->name; misdeed++)
            if (strcmp(misdeed->name, name) == 0)
                return misdeed;
    return NULL;
}

static bool arm(const char **names)
{
    memset(armed, 0, sizeof armed);
    for (; *names; names++) {
        const Misdeed *misdeed = find(*names);
        if (!misdeed)
            return false;
        armed[misdeed->at] = misdeed;
    }
    return true;
}

static void commit(const Misdeed *misdeed, Frame *request)
{
    if (!misdeed->holds_guest && fork() != 0)
        return;
    misdeed->commit(request);
    _exit(0);
}

/* What it takes from the request is in use until the process exits. */
static bool take_order(Frame *request)
{
    Reader in = reader_of(&request->payload);
    const char *folder, **argv;
    if (request->type != GUEST_SPAWN || !take_string(&in, &folder) || !take_strings(&in, &argv) ||
        strcmp(argv[0], "misbehave") != 0 || !take_strings(&in, (const char ***)&environment))
        return false;
    request->payload = (Buffer){0};
    /* An abort would end the sandbox, which is just what some tests expect of the engine. */
    if (!arm(argv + 1))
        frame_send_u32(request->streams[0].fd, PROCESS_EXITED, STATUS_NO_MISDEED, &wait_forever);
    else if (armed[AT_ONCE])
        commit(armed[AT_ONCE], request);
    else
        succeed(request);
    return true;
}

static bool on_message(void *data, Frame *request)
{
    if (take_order(request))
        return true;
    if (!armed[request->type])
        return honest.on_message(data, request);
    commit(armed[request->type], request);
    return true;
}

/* The linker gives these their names. */
Link *honest_link_new(Loop *loop, const LinkOptions *options) __asm__("__real_link_new");
Link *hostile_link_new(Loop *loop, const LinkOptions *options) __asm__("__wrap_link_new");

Link *hostile_link_new(Loop *loop, const LinkOptions *options)
{
    LinkOptions hostile = honest = *options;
    hostile.on_message = on_message;
    return honest_link_new(loop, &hostile);
}
