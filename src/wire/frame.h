/* Frames: the unit of every conversation between Paddock's programs.
 *
 * The header is four 32-bit words: type, channel, stream kinds (two bits each) and payload
 * size. On a unix socket the streams themselves ride along as SCM_RIGHTS. Elsewhere they are
 * relayed, and `channel` numbers the first of them; see link.h. */
#pragma once

#include "wire/bytes.h"
#include "wire/io.h"
#include "wire/stream.h"

#define FRAME_HEADER_SIZE 16
#define FRAME_STREAMS_MAX 4

typedef struct {
    uint32_t type, channel;
    Buffer payload;
    size_t stream_count;
    Stream streams[FRAME_STREAMS_MAX]; /* Owned. A relayed stream's fd is -1. */
} Frame;

void frame_clear(Frame *frame);
#define auto_frame __attribute__((cleanup(frame_clear)))

/* Attaches a new stream, and returns the end that stays here. */
bool frame_add_stream(Frame *frame, StreamKind kind, int *ret_near);

/* Collects one frame at a time from a descriptor that may deliver it in pieces. */
typedef struct {
    size_t payload_max;
    bool takes_fds; /* Otherwise the kernel discards descriptors that the peer attaches. */

    Buffer header;
    uint32_t payload_size;
    Frame frame;
    int fds[FRAME_STREAMS_MAX];
    size_t fd_count;
} FrameReader;

void frame_reader_clear(FrameReader *reader);

/* Fails with EAGAIN until a frame is whole, EPIPE at the end of the stream, EMSGSIZE for an
 * oversized frame and EPROTO for a malformed one. Never reads past the frame. */
bool frame_read(FrameReader *reader, int fd, Frame *ret);

/* Writes from `*offset` on, and fails with EAGAIN if there is more to write. */
bool frame_write(const Frame *frame, int fd, size_t *offset);

/* Whole frames on a non-blocking descriptor. After a failure the stream is out of step. */
bool frame_send(int fd, const Frame *frame, const Wait *wait);
bool frame_send_u32(int fd, uint32_t type, uint32_t value, const Wait *wait);
bool frame_receive(int fd, size_t payload_max, const Wait *wait, Frame *ret);
bool frame_receive_with_streams(int fd, size_t payload_max, const Wait *wait, Frame *ret);
