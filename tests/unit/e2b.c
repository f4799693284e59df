/* What the E2B-compatible API takes apart: its clients' bodies, and a guest's descriptions. */
#define ZLIB_CONST
#include <zlib.h>

#include "http/envelope.h"
#include "http/gzip.h"
#include "http/multipart.h"
#include "rig.h"
#include "sandbox/entries.h"
#include "unit.h"

#define ROUNDS 300

static size_t piece_of(GRand *dice, size_t left)
{
    size_t size = (size_t)g_rand_int_range(dice, 1, g_rand_boolean(dice) ? 8 : 4000);
    return MIN(size, left);
}

static void damage(GRand *dice, GString *bytes)
{
    for (int left = g_rand_int_range(dice, 1, 6); left; left--)
        bytes->str[g_rand_int_range(dice, 0, (int)bytes->len)] =
            "\r\n-\";=\\\0\xff"[g_rand_int_range(dice, 0, 9)];
}

/* Returns NULL if the stream is refused. */
static json_t *unwrap_in_pieces(GRand *dice, const GString *stream, size_t *ret_left)
{
    g_autoptr(json_t) messages = json_array();
    Reader in = {(const uint8_t *)stream->str, 0};
    for (size_t given = 0, size; (size = piece_of(dice, stream->len - given)); given += size) {
        in.left += size;
        for (json_t *message = json_null(); message; json_array_append_new(messages, message)) {
            message = NULL;
            if (!envelope_take(&in, 2000, &(guint8){0}, &message, NULL))
                return NULL;
        }
    }
    *ret_left = in.left;
    return g_steal_pointer(&messages);
}

TEST(envelopes_come_out_as_they_went_in_however_they_are_cut)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(json_t) sent = json_array();
        g_autoptr(GString) stream = g_string_new(NULL);
        for (int left = g_rand_int_range(dice, 1, 5); left; left--) {
            g_autofree char *text = g_strnfill((gsize)g_rand_int_range(dice, 0, 1900), 'x');
            json_t *message = json_pack("{ss}", "text", text);
            g_autoptr(GBytes) bytes = envelope_wrap(left == 1 ? ENVELOPE_LAST : 0, message);
            g_string_append_len(stream, g_bytes_get_data(bytes, NULL),
                                (gssize)g_bytes_get_size(bytes));
            json_array_append_new(sent, message);
        }
        size_t left = 1;
        g_autoptr(json_t) got = unwrap_in_pieces(dice, stream, &left);
        g_assert_true(json_equal(got, sent) && !left);

        g_string_truncate(stream, stream->len - 1);
        g_autoptr(json_t) fewer = unwrap_in_pieces(dice, stream, &left);
        g_assert_true(json_array_size(fewer) == json_array_size(sent) - 1 && left);
        damage(dice, stream);
        json_decref(unwrap_in_pieces(dice, stream, &left));
        g_assert_cmpuint(left, <, 5 + 2000);
    }
    g_autoptr(GError) error = NULL;
    Reader huge = {(const uint8_t *)"\0\0\0\x10\0", 5};
    g_assert_false(envelope_take(&huge, 2000, &(guint8){0}, &(json_t *){NULL}, &error));
    g_assert_error(error, PADDOCK_ERROR, ERROR_TOO_LARGE);
}

static bool note_begin(void *seen, const char *name, const char *filename, GError **error)
{
    g_string_append_printf(seen, "<%s|%s>", name, filename ? filename : "none");
    return true;
}

static bool note_bytes(void *seen, const void *bytes, size_t size, GError **error)
{
    return g_string_append_len(seen, bytes, (gssize)size) != NULL;
}

static bool note_end(void *seen, GError **error)
{
    return g_string_append(seen, "<end>") != NULL;
}

/* Returns what the reader was told, and last whether the form was whole. */
static GString *read_form(GRand *dice, const char *body, size_t size)
{
    static const PartReader reader = {note_begin, note_bytes, note_end};
    GString *seen = g_string_new(NULL);
    g_autoptr(Multipart) form =
        multipart_new("multipart/form-data; a=\"b;c\"; Boundary=\"--edge\"", &reader, seen, NULL);
    bool is_sound = true;
    for (size_t at = 0, piece; is_sound && (piece = piece_of(dice, size - at)); at += piece)
        is_sound = multipart_feed(form, body + at, piece, NULL);
    return g_string_append_c(seen, is_sound && multipart_finish(form, NULL) ? '+' : '!');
}

/* Its content is full of what nearly is a boundary. */
static void add_part(GRand *dice, GString *body, GString *expected)
{
    static const char *const heads[][2] = {
        {"Content-Disposition: form-data; name=\"file\"; filename=\"a/b; c\"", "<file|a/b; c>"},
        {"A: b\r\ncontent-disposition:form-data;filename=\"%22\\\\\\\"\";name=x", "<x|\"\\\">"},
        {"Content-Disposition: form-data; name=\"field\"\r\nB: c; filename=no", "<field|none>"},
    };
    static const char *const bits[] = {"\r\n", "\r\n----edg!", "!----edge", "\r", "-", "text"};
    const char *const *head = heads[g_rand_int_range(dice, 0, COUNT(heads))];
    g_string_append_printf(body, "----edge\r\n%s\r\n\r\n", head[0]);
    size_t start = body->len;
    for (int left = g_rand_int_range(dice, 0, 3) * 20; left; left--)
        g_string_append(body, bits[g_rand_int_range(dice, 0, COUNT(bits))]);
    g_string_append_printf(expected, "%s%s<end>", head[1], body->str + start);
    g_string_append(body, "\r\n");
}

TEST(a_form_is_read_the_same_however_it_is_cut)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) body = g_string_new(round % 2 ? "A preamble.\r\n" : "");
        g_autoptr(GString) expected = g_string_new(NULL);
        for (int left = g_rand_int_range(dice, 0, 4); left; left--)
            add_part(dice, body, expected);
        size_t whole = g_string_append(body, "----edge--")->len;
        g_string_append(body, round % 3 ? "\r\n" : "\r\n----edge\r\nAn epilogue.");
        g_autoptr(GString) seen = read_form(dice, body->str, body->len);
        g_assert_cmpstr(seen->str, ==, g_string_append_c(expected, '+')->str);

        g_autoptr(GString) cut =
            read_form(dice, body->str, (size_t)g_rand_int_range(dice, 0, (int)whole));
        g_assert_true(g_str_has_suffix(cut->str, "!"));
        g_assert_cmpmem(cut->str, cut->len - 1, expected->str, cut->len - 1);

        damage(dice, body);
        g_autoptr(GString) once = read_form(dice, body->str, body->len);
        g_autoptr(GString) again = read_form(dice, body->str, body->len);
        g_assert_true(g_string_equal(once, again));
    }
}

static void append_gzip(GString *out, const GByteArray *plain)
{
    z_stream stream = {.next_in = plain->data, .avail_in = plain->len};
    deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    size_t start = out->len;
    stream.avail_out = (uInt)deflateBound(&stream, plain->len);
    stream.next_out = (Bytef *)g_string_set_size(out, start + stream.avail_out)->str + start;
    g_assert_cmpint(deflate(&stream, Z_FINISH), ==, Z_STREAM_END);
    g_string_truncate(out, start + stream.total_out);
    deflateEnd(&stream);
}

static bool inflate_in_pieces(GRand *dice, const char *body, size_t size, GString *seen)
{
    g_autoptr(Inflater) inflater = inflater_new(note_bytes, seen);
    for (size_t at = 0, piece; (piece = piece_of(dice, size - at)); at += piece)
        if (!inflater_feed(inflater, body + at, piece, NULL))
            return false;
    return inflater_finish(inflater, NULL);
}

TEST(gzip_is_inflated_whole_or_refused)
{
    g_autoptr(GRand) dice = unit_dice();
    for (guint round = 0; round < 24; round++) {
        g_autoptr(GString) body = g_string_new(NULL), expected = g_string_new(NULL);
        for (guint member = 0; member <= round % 2; member++) {
            g_autoptr(GByteArray) plain = unit_random_bytes(dice, round % 4 * (32 << 10));
            memset(plain->data, 0, round % 3 ? plain->len : 0);
            append_gzip(body, plain);
            note_bytes(expected, plain->data, plain->len, NULL);
        }
        g_autoptr(GString) seen = g_string_new(NULL);
        g_assert_true(inflate_in_pieces(dice, body->str, body->len, seen));
        g_assert_true(g_string_equal(seen, expected));
        g_assert_false(inflate_in_pieces(dice, body->str, body->len - 1, seen));
        body->str[body->len - 5] ^= 1;
        g_assert_false(inflate_in_pieces(dice, body->str, body->len, seen));
    }
}

/* What describe_for_ever() sends. Set before the fork. */
static struct {
    const char *path;
    uint32_t change;
    size_t target_size;
} lie;

static void describe_for_ever(int in, int out)
{
    frame_send_u32(out, GUEST_READY, GUEST_PROTOCOL, &wait_forever);
    Frame request;
    frame_receive_with_streams(in, GUEST_REQUEST_MAX, &wait_forever, &request);
    Archive archive = {.fd = request.streams[0].fd, .wait = wait_forever};
    Buffer more = {0};
    for (int i = 0; i < 4; i++)
        put_u32(&more, i ? UINT32_MAX : lie.change);
    put_string(&more, g_strnfill(lie.target_size, '\xff'));
    const Entry entry = {ENTRY_NAME, S_IFLNK, UINT64_MAX, .modified_ns = UINT64_MAX,
                         .path = lie.path};
    while (archive_put(&archive, &entry) && archive_put_chunk(&archive, more.data, more.size))
        continue;
    pause();
}

TEST(a_guests_descriptions_are_bounded_and_checked)
{
    const typeof(lie) lies[] = {
        {"a", 0, 1}, {"a", 0, PATH_MAX - 1}, {"a", 0, PATH_MAX}, {"../a"}, {"a", CHANGES}};
    for (size_t i = 0; i < COUNT(lies); i++) {
        lie = lies[i];
        g_autoptr(Rig) rig = rig_new(describe_for_ever, true);
        g_autoptr(json_t) found = entry_describe(rig->sandbox, "/x", 1, &rig->wait, NULL);
        g_assert_cmpint(json_get_flag(found, "truncated"), ==, i < 2);
        g_assert_cmpint(found != NULL, ==, i < 2);
        g_assert_cmpuint(json_array_size(json_object_get(found, "entries")), <=,
                         i ? ENTRY_NAMES_MAX / PATH_MAX + 1 : ENTRIES_MAX);
    }
}
