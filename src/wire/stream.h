/* A byte stream that travels with a message. */
#pragma once

#include <stdbool.h>

/* What the message's receiver does with the stream. */
typedef enum {
    STREAM_READ = 1,
    STREAM_WRITE = 2,
    STREAM_DUPLEX = STREAM_READ | STREAM_WRITE,
} StreamKind;

typedef struct {
    StreamKind kind;
    int fd;
} Stream;

/* Makes a pipe, or a socket pair for STREAM_DUPLEX. The far end is for the receiver and blocks,
 * as programs expect of their standard streams. The near end does not. */
bool stream_open(StreamKind kind, int *ret_near, Stream *ret_far);
