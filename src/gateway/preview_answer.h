/* Reads a previewed app's answer, and writes it anew for the browser. The app is hostile, so none
 * of its framing passes, and nothing that follows its one answer. Nothing here does I/O. */
#pragma once

#include "gateway/preview_headers.h"
#include "wire/bytes.h"

/* Of the head with any interim answers, and of all that lies between two pieces of the body. */
#define ANSWER_HEAD_MAX ((size_t)64 << 10)

#define STATUS_SWITCHING 101

typedef struct {
    PreviewView view;
    bool wants_no_body, wants_websocket, takes_chunks; /* The request's. */

    unsigned status; /* 0 until the head has been written. After 101, all bytes pass. */
    bool is_html, is_complete;

    /* The rest is private. */
    enum { AT_STATUS, AT_HEADER, AT_CHUNK_SIZE, AT_CHUNK_END, AT_TRAILER, AT_REST } state;
    guint64 body_left; /* These pass before `state` applies. */
    size_t overhead;
    GString *line, *head;
    unsigned code;
    guint64 length;
    bool has_length, is_chunked, gives_chunks;
} PreviewAnswer;

/* To be made with the first four members, and zeros. */
void preview_answer_clear(PreviewAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PreviewAnswer, preview_answer_clear)

/* Appends what the browser gets. Once this has failed, it gets nothing more. */
bool preview_answer_feed(PreviewAnswer *answer, Reader in, Buffer *out);
/* The app has closed, which completes an answer that has no length. */
void preview_answer_end(PreviewAnswer *answer, Buffer *out);

void put_chunk(Buffer *out, const void *bytes, size_t size);
