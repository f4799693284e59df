/* More of something than the engine should take. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "misdeeds.h"

/* More than any limit on what one sandbox holds. */
#define MANY 1200
/* A flood ends by itself, should its test not end it. */
#define FLOOD_MS 60000

static void flood(Frame *request, void (*once)(int number))
{
    int64_t end = now_ms() + FLOOD_MS;
    for (int number = 0; now_ms() < end; number++) {
        once(number);
        if (number == MANY)
            succeed(request);
    }
}

static void look_up(int number)
{
    Frame lookup = {GUEST_LOOKUP, .stream_count = 1,
                    .streams = {{STREAM_DUPLEX, socket(AF_UNIX, SOCK_STREAM, 0)}}};
    char name[64];
    snprintf(name, sizeof name, "host-%d.invalid", number);
    put_u32(&lookup.payload, true);
    put_string(&lookup.payload, name);
    say(&lookup);
}

static void lookups(Frame *request)
{
    flood(request, look_up);
}

/* The first are held, and keep every place of every kind taken. */
static void connect_somewhere(int number)
{
    static const uint32_t goals[][2] = {
        {INADDR_LOOPBACK, SANDBOX_PORT},
        {INADDR_LOOPBACK, HOOK_PORT},
        {MCP_ADDRESS, 0},
        {INADDR_LOOPBACK, SERVICE_PORT},
        {INADDR_LOOPBACK, SERVICE_PORT},
        {INADDR_LOOPBACK, SERVICE_PORT},
    };
    const uint32_t *goal = goals[number % COUNT(goals)];
    int ours = open_connection(goal[0], goal[1]);
    if (number > MANY && !is_relayed())
        close(ours);
}

static void connections(Frame *request)
{
    flood(request, connect_somewhere);
}

static void hold_connections(Frame *request)
{
    for (int number = 0; number < MANY; number++)
        connect_somewhere(number);
    succeed(request);
    stay();
}

static void send_late_frames(int number)
{
    uint32_t frames[64][4];
    for (size_t i = 0; i < COUNT(frames); i++)
        memcpy(frames[i], (uint32_t[]){RELAY_END, UINT32_MAX, 0, 0}, FRAME_HEADER_SIZE);
    say_bytes(frames, sizeof frames);
}

static void late_frames(Frame *request)
{
    flood(request, send_late_frames);
}

static void output(Frame *request)
{
    static const char zeros[1 << 16];
    for (int64_t end = now_ms() + FLOOD_MS; now_ms() < end;)
        io_write(request->streams[2].fd, zeros, sizeof zeros, &wait_forever);
}

/* Paths that begin with their number, and have a slash at every `step`. */
static void list(Frame *request, int count, size_t step, bool describes)
{
    Archive archive = answer_to(request);
    char path[4000] = "";
    for (size_t i = 0; i < sizeof path - 1; i++)
        path[i] = i % step == step - 1 ? '/' : 'a';
    char more[17] = {CHANGE_WRITTEN};
    for (int number = 0; number < count; number++) {
        path[sprintf(path, "%d", number)] = 'a';
        if (!archive_put(&archive, &(Entry){ENTRY_NAME, S_IFREG, .path = path}) ||
            (describes && !archive_put_chunk(&archive, more, sizeof more)))
            return;
    }
    archive_finish(&archive, true);
}

static void list_without_end(Frame *request)
{
    list(request, INT_MAX, 200, false);
}

/* Under a megabyte of names, which stand for 800 of folders' names. */
static void list_deep(Frame *request)
{
    list(request, 200, 2, false);
}

static void descriptions_without_end(Frame *request)
{
    list(request, INT_MAX, 200, true);
}

/* Enough to fill a watch's backlog, and then a dot in a file to say so. */
static void changes(Frame *request)
{
    list(request, 600, 200, true);
    auto_close int tally = open("/tmp/watches", O_WRONLY | O_CREAT | O_APPEND, 0644);
    io_write(tally, ".", 1, &wait_forever);
}

const Misdeed floods[] = {
    MISDEED(AT_ONCE, lookups),
    MISDEED(AT_ONCE, connections),
    MISDEED(AT_ONCE, hold_connections),
    MISDEED(AT_ONCE, late_frames),
    MISDEED(AT_ONCE, output),
    MISDEED(GUEST_LIST, list_without_end),
    MISDEED(GUEST_LIST, list_deep),
    {"children_without_end", GUEST_LIST_FOLDER, list_without_end},
    MISDEED(GUEST_DESCRIBE, descriptions_without_end),
    MISDEED(GUEST_WATCH, changes),
    {0},
};
