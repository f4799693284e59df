#include "gateway/preview_answer.h"

#include "gateway/http_syntax.h"

void preview_answer_clear(PreviewAnswer *answer)
{
    if (answer->line)
        g_string_free(answer->line, TRUE);
    if (answer->head)
        g_string_free(answer->head, TRUE);
    answer->line = answer->head = NULL;
}

void put_chunk(Buffer *out, const void *bytes, size_t size)
{
    char count[24];
    put_bytes(out, count, (size_t)g_snprintf(count, sizeof count, "%zx\r\n", size));
    put_bytes(out, bytes, size);
    put_bytes(out, "\r\n", 2);
}

static void complete(PreviewAnswer *answer, Buffer *out)
{
    if (answer->gives_chunks)
        put_chunk(out, "", 0);
    answer->is_complete = true;
}

static bool on_status(PreviewAnswer *answer, const char *line)
{
    if (!g_regex_match_simple("^HTTP/1\\.[01] [1-5]\\d\\d( |\\z)", line, G_REGEX_RAW, 0))
        return false;
    const char *said = line + strlen("HTTP/1.1 ");
    answer->code = (unsigned)g_ascii_strtoull(said, NULL, 10);
    g_string_printf(answer->head, "HTTP/1.1 %s%s\r\n", said, said[3] ? "" : " ");
    answer->has_length = answer->is_chunked = answer->is_html = false;
    answer->state = AT_HEADER;
    return answer->code != STATUS_SWITCHING || answer->wants_websocket;
}

static bool take_length(PreviewAnswer *answer, const char *value)
{
    guint64 earlier = answer->length;
    bool is_first = !answer->has_length;
    answer->has_length = true;
    return g_ascii_string_to_unsigned(value, 10, 0, G_MAXINT64, &answer->length, NULL) &&
           (is_first || earlier == answer->length);
}

static bool on_header(PreviewAnswer *answer, const char *line)
{
    g_autofree char *name = NULL, *value = NULL;
    if (!http_header_split(line, &name, &value))
        return false;
    preview_add_header(answer->head, name, value, &answer->view);
    if (g_str_equal(name, "content-type"))
        answer->is_html = !g_ascii_strncasecmp(value, "text/html", strlen("text/html"));
    if (g_str_equal(name, "transfer-encoding"))
        return answer->is_chunked = !g_ascii_strcasecmp(value, "chunked");
    return !g_str_equal(name, "content-length") || take_length(answer, value);
}

/* A cache in front must give nobody else what took a cookie to get. */
static void choose_framing(PreviewAnswer *answer, Buffer *out)
{
    bool is_sized = answer->has_length && !answer->is_chunked && answer->code != 204;
    bool is_empty = answer->wants_no_body || answer->code == 204 || answer->code == 304;
    g_string_append(answer->head,
                    "cache-control: private\r\nx-accel-buffering: no\r\nconnection: close\r\n");
    if (is_sized)
        g_string_append_printf(answer->head, "content-length: %" G_GUINT64_FORMAT "\r\n",
                               answer->length);
    answer->gives_chunks = !is_sized && !is_empty && answer->takes_chunks;
    if (answer->gives_chunks)
        g_string_append(answer->head, "transfer-encoding: chunked\r\n");
    answer->body_left = is_sized ? answer->length : 0;
    answer->is_complete = is_empty || (is_sized && !answer->length);
    answer->state = answer->is_chunked ? AT_CHUNK_SIZE : AT_REST;
}

static void end_head(PreviewAnswer *answer, Buffer *out)
{
    if (answer->code < 200 && answer->code != STATUS_SWITCHING) {
        answer->state = AT_STATUS;
        return;
    }
    answer->state = AT_REST;
    if (answer->code == STATUS_SWITCHING)
        g_string_append(answer->head, "connection: upgrade\r\nupgrade: websocket\r\n");
    else
        choose_framing(answer, out);
    g_string_append(answer->head, "\r\n");
    put_bytes(out, answer->head->str, answer->head->len);
    answer->status = answer->code;
    answer->overhead = 0;
}

static bool on_chunk_size(PreviewAnswer *answer, const char *line)
{
    if (!http_chunk_size(line, &answer->body_left))
        return false;
    answer->state = answer->body_left ? AT_CHUNK_END : AT_TRAILER;
    return true;
}

static bool on_line(PreviewAnswer *answer, const char *line, Buffer *out)
{
    switch (answer->state) {
    case AT_STATUS:
        return on_status(answer, line);
    case AT_HEADER:
        if (!*line)
            end_head(answer, out);
        return !*line || on_header(answer, line);
    case AT_CHUNK_SIZE:
        return on_chunk_size(answer, line);
    case AT_CHUNK_END:
        answer->state = AT_CHUNK_SIZE;
        return !*line;
    default:
        /* Trailers are dropped. */
        if (!*line)
            complete(answer, out);
        return true;
    }
}

static bool on_byte(PreviewAnswer *answer, char byte, Buffer *out)
{
    GString *line = answer->line;
    if (++answer->overhead > ANSWER_HEAD_MAX)
        return false;
    LineState state = http_line_add(line, byte);
    if (state != LINE_WHOLE)
        return state == LINE_OPEN;
    bool is_fit = on_line(answer, line->str, out);
    g_string_truncate(line, 0);
    return is_fit;
}

static void pass_body(PreviewAnswer *answer, Reader *in, Buffer *out)
{
    size_t size = answer->body_left ? MIN(answer->body_left, in->left) : in->left;
    (answer->gives_chunks ? put_chunk : put_bytes)(out, in->at, size);
    take_skip(in, size);
    answer->overhead = 0;
    if (answer->body_left == size && answer->state == AT_REST)
        complete(answer, out);
    answer->body_left -= MIN(answer->body_left, size);
}

bool preview_answer_feed(PreviewAnswer *answer, Reader in, Buffer *out)
{
    if (!answer->line) {
        answer->line = g_string_new(NULL);
        answer->head = g_string_new(NULL);
    }
    for (uint32_t byte; in.left && !answer->is_complete;)
        if (answer->body_left || answer->state == AT_REST)
            pass_body(answer, &in, out);
        else if (!take_big_endian(&in, 1, &byte) || !on_byte(answer, (char)byte, out))
            return false;
    return true;
}

void preview_answer_end(PreviewAnswer *answer, Buffer *out)
{
    if (!answer->is_complete && answer->state == AT_REST && !answer->body_left)
        complete(answer, out);
}
