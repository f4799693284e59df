#include "http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_ONLY (16 + MAX_WBITS)

struct Inflater {
    z_stream stream;
    InflatedReader *read;
    void *data;
    bool is_whole;
};

Inflater *inflater_new(InflatedReader *read, void *data)
{
    Inflater *inflater = g_new(Inflater, 1);
    *inflater = (Inflater){.read = read, .data = data};
    if (inflateInit2(&inflater->stream, GZIP_ONLY) != Z_OK)
        g_error("zlib cannot start");
    return inflater;
}

void inflater_free(Inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->stream);
    g_free(inflater);
}

bool inflater_feed(Inflater *inflater, const void *bytes, size_t size, GError **error)
{
    z_stream *stream = &inflater->stream;
    stream->next_in = bytes;
    stream->avail_in = (uInt)size;
    for (bool has_more = size > 0; has_more;) {
        Bytef out[32 << 10];
        stream->next_out = out;
        stream->avail_out = sizeof out;
        /* One member can follow another. */
        if (inflater->is_whole)
            inflateReset(stream);
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return fail(error, ERROR_INVALID, "the body is not gzip, or is damaged");
        inflater->is_whole = result == Z_STREAM_END;
        has_more = stream->avail_in || (!stream->avail_out && !inflater->is_whole);
        if (!inflater->read(inflater->data, out, sizeof out - stream->avail_out, error))
            return false;
    }
    return true;
}

bool inflater_finish(const Inflater *inflater, GError **error)
{
    return inflater->is_whole || fail(error, ERROR_INVALID, "the body's gzip is cut short");
}
