#include "station/websocket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "station/approach.h"
#include "station/upgrade.h"
#include "wire/scope.h"
#include "wire/tether.h"

#define HANDSHAKE_MS 10000
#define MESSAGE_MAX 0xffff

enum { BINARY = 2, CLOSE = 8, PING = 9, PONG = 10, OPCODE = 0x0f, FINAL = 0x80 };
enum { SIZE_IN_TWO = 126, SIZE_IN_EIGHT = 127, SIZE = 0x7f, MASKED = 0x80 };

static bool read_exactly(int fd, uint8_t *into, size_t size, const Wait *wait)
{
    for (ssize_t got; size; into += got, size -= (size_t)got)
        if ((got = io_read(fd, into, size, wait)) <= 0)
            return false;
    return true;
}

static bool send_message(int fd, uint8_t opcode, const uint8_t *data, size_t size, const Wait *wait)
{
    bool is_long = size >= SIZE_IN_TWO;
    const uint8_t head[] = {FINAL | opcode, is_long ? SIZE_IN_TWO : (uint8_t)size,
                            (uint8_t)(size >> 8), (uint8_t)size};
    auto_buffer Buffer message = {0};
    put_bytes(&message, head, is_long ? 4 : 2);
    put_bytes(&message, data, size);
    return io_write(fd, message.data, message.size, wait);
}

static bool read_head(int fd, uint8_t *ret_opcode, uint64_t *ret_size, uint8_t mask[4],
                      const Wait *wait)
{
    uint8_t head[2], longer[8];
    if (!read_exactly(fd, head, sizeof head, wait) || !(head[1] & MASKED))
        return false;
    uint8_t size = head[1] & SIZE;
    size_t width = size == SIZE_IN_EIGHT ? 8 : size == SIZE_IN_TWO ? 2 : 0;
    if (!read_exactly(fd, longer, width, wait))
        return false;
    *ret_opcode = head[0] & OPCODE;
    *ret_size = width ? 0 : size;
    for (size_t i = 0; i < width; i++)
        *ret_size = *ret_size << 8 | longer[i];
    return read_exactly(fd, mask, 4, wait) && (*ret_opcode < CLOSE || !width);
}

/* Where one message ends and the next begins means nothing to a byte stream. */
static bool take_frame(int fd, int station, const Wait *wait)
{
    uint8_t opcode, mask[4], data[TETHER_CHUNK];
    uint64_t left;
    if (!read_head(fd, &opcode, &left, mask, wait) || opcode == CLOSE)
        return false;
    do {
        size_t size = left < sizeof data ? (size_t)left : sizeof data;
        if (!read_exactly(fd, data, size, wait))
            return false;
        for (size_t i = 0; i < size; i++)
            data[i] ^= mask[i % 4];
        if (opcode == PING ? !send_message(fd, PONG, data, size, wait)
                           : opcode < CLOSE && !io_write(station, data, size, wait))
            return false;
        left -= size;
    } while (left);
    return true;
}

static bool give_frame(int fd, int station, const Wait *wait)
{
    uint8_t data[MESSAGE_MAX];
    ssize_t got = io_read(station, data, sizeof data, wait);
    return got > 0 && send_message(fd, BINARY, data, (size_t)got, wait);
}

void websocket_carry(int fd, int station)
{
    for (bool is_open = true; is_open;) {
        struct pollfd fds[] = {{fd, POLLIN, 0}, {station, POLLIN, 0}};
        Wait wait = wait_for(TETHER_SILENCE_MS, -1);
        is_open = io_poll(fds, COUNT(fds), &wait) &&
                  (!fds[0].revents || take_frame(fd, station, &wait)) &&
                  (!fds[1].revents || give_frame(fd, station, &wait));
    }
}

int websocket_serve(int fd)
{
    Wait wait = wait_for(HANDSHAKE_MS, -1);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    auto_close int station = upgrade_accept(fd, &wait) ? approach_station() : -1;
    if (station >= 0)
        websocket_carry(fd, station);
    return station < 0;
}
