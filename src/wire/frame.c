#include "wire/frame.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "wire/scope.h"

typedef union {
    struct cmsghdr align;
    char space[CMSG_SPACE(sizeof(int) * FRAME_STREAMS_MAX)];
} Rights;

void frame_clear(Frame *frame)
{
    buffer_clear(&frame->payload);
    for (size_t i = 0; i < frame->stream_count; i++)
        close_fd(&frame->streams[i].fd);
    frame->stream_count = 0;
}

bool frame_add_stream(Frame *frame, StreamKind kind, int *ret_near)
{
    assert(frame->stream_count < FRAME_STREAMS_MAX);
    if (!stream_open(kind, ret_near, &frame->streams[frame->stream_count]))
        return false;
    frame->stream_count++;
    return true;
}

void frame_reader_clear(FrameReader *reader)
{
    buffer_clear(&reader->header);
    frame_clear(&reader->frame);
    while (reader->fd_count)
        close_fd(&reader->fds[--reader->fd_count]);
}

static ssize_t receive_with_fds(FrameReader *reader, int fd, void *data, size_t size)
{
    Rights rights;
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof rights,
    };
    ssize_t got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    struct cmsghdr *control = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return got;

    for (size_t i = 0; i < (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int passed;
        memcpy(&passed, CMSG_DATA(control) + i * sizeof passed, sizeof passed);
        if (reader->fd_count < FRAME_STREAMS_MAX)
            reader->fds[reader->fd_count++] = passed;
        else
            close(passed);
    }
    return got;
}

static bool fill(FrameReader *reader, int fd, Buffer *buffer, size_t size)
{
    while (buffer->size < size) {
        size_t missing = size - buffer->size;
        uint8_t *space = buffer_reserve(buffer, missing);
        ssize_t got = reader->takes_fds ? receive_with_fds(reader, fd, space, missing)
                                        : read(fd, space, missing);
        if (got == 0)
            return refuse(EPIPE);
        if (got < 0 && errno != EINTR)
            return false;
        if (got > 0)
            buffer->size += (size_t)got;
        /* Back to the caller's wait, which a peer that drips could otherwise outlast. */
        if (got > 0 && buffer->size < size)
            return refuse(EAGAIN);
    }
    return true;
}

static bool parse_header(FrameReader *reader)
{
    Frame *frame = &reader->frame;
    Reader in = reader_of(&reader->header);
    uint32_t kinds;
    if (!take_u32(&in, &frame->type) || !take_u32(&in, &frame->channel) || !take_u32(&in, &kinds) ||
        !take_u32(&in, &reader->payload_size))
        return false;
    if (reader->payload_size > reader->payload_max)
        return refuse(EMSGSIZE);
    for (; kinds; kinds >>= 2) {
        if (!(kinds & 3) || frame->stream_count == FRAME_STREAMS_MAX)
            return refuse(EPROTO);
        frame->streams[frame->stream_count++] = (Stream){kinds & 3, -1};
    }
    return true;
}

bool frame_read(FrameReader *reader, int fd, Frame *ret)
{
    Frame *frame = &reader->frame;
    if (reader->header.size < FRAME_HEADER_SIZE &&
        (!fill(reader, fd, &reader->header, FRAME_HEADER_SIZE) || !parse_header(reader)))
        return false;
    if (!fill(reader, fd, &frame->payload, reader->payload_size))
        return false;
    if (reader->takes_fds && reader->fd_count != frame->stream_count)
        return refuse(EPROTO);

    for (size_t i = 0; i < reader->fd_count; i++)
        frame->streams[i].fd = reader->fds[i];
    *ret = *frame;
    *frame = (Frame){0};
    reader->fd_count = reader->header.size = 0;
    return true;
}

static void attach_fds(const Frame *frame, struct msghdr *message, Rights *rights)
{
    size_t size = frame->stream_count * sizeof(int);
    message->msg_control = rights;
    message->msg_controllen = CMSG_SPACE(size);
    rights->align.cmsg_len = CMSG_LEN(size);
    rights->align.cmsg_level = SOL_SOCKET;
    rights->align.cmsg_type = SCM_RIGHTS;
    for (size_t i = 0; i < frame->stream_count; i++)
        memcpy(rights->space + CMSG_LEN(i * sizeof(int)), &frame->streams[i].fd, sizeof(int));
}

static ssize_t write_from(const Frame *frame, const Buffer *header, int fd, size_t offset)
{
    struct iovec parts[2];
    struct msghdr message = {.msg_iov = parts};
    if (offset < header->size)
        parts[message.msg_iovlen++] = (struct iovec){header->data + offset, header->size - offset};
    size_t sent = offset > header->size ? offset - header->size : 0;
    if (sent < frame->payload.size)
        parts[message.msg_iovlen++] =
            (struct iovec){frame->payload.data + sent, frame->payload.size - sent};

    Rights rights = {.space = {0}};
    if (offset == 0 && frame->stream_count && frame->streams[0].fd >= 0)
        attach_fds(frame, &message, &rights);

    /* MSG_NOSIGNAL matters to the library, which leaves its host's signals alone. */
    ssize_t put = sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    return put < 0 && errno == ENOTSOCK ? writev(fd, parts, (int)message.msg_iovlen) : put;
}

bool frame_write(const Frame *frame, int fd, size_t *offset)
{
    uint32_t kinds = 0;
    for (size_t i = 0; i < frame->stream_count; i++)
        kinds |= (uint32_t)frame->streams[i].kind << (2 * i);
    auto_buffer Buffer header = {0};
    put_u32(&header, frame->type);
    put_u32(&header, frame->channel);
    put_u32(&header, kinds);
    put_u32(&header, (uint32_t)frame->payload.size);

    while (*offset < header.size + frame->payload.size) {
        ssize_t put = write_from(frame, &header, fd, *offset);
        if (put < 0 && errno != EINTR)
            return false;
        if (put > 0)
            *offset += (size_t)put;
    }
    return true;
}

bool frame_send(int fd, const Frame *frame, const Wait *wait)
{
    size_t offset = 0;
    while (!frame_write(frame, fd, &offset))
        if (errno != EAGAIN || !io_wait(fd, POLLOUT, wait))
            return false;
    return true;
}

bool frame_send_u32(int fd, uint32_t type, uint32_t value, const Wait *wait)
{
    auto_frame Frame frame = {.type = type};
    put_u32(&frame.payload, value);
    return frame_send(fd, &frame, wait);
}

static bool receive(FrameReader *reader, int fd, const Wait *wait, Frame *ret)
{
    bool whole;
    do
        whole = frame_read(reader, fd, ret);
    while (!whole && errno == EAGAIN && io_wait(fd, POLLIN, wait));
    frame_reader_clear(reader);
    return whole;
}

bool frame_receive(int fd, size_t payload_max, const Wait *wait, Frame *ret)
{
    return receive(&(FrameReader){.payload_max = payload_max}, fd, wait, ret);
}

bool frame_receive_with_streams(int fd, size_t payload_max, const Wait *wait, Frame *ret)
{
    return receive(&(FrameReader){.payload_max = payload_max, .takes_fds = true}, fd, wait, ret);
}
