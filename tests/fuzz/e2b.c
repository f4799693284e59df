/* E2B's framing and bodies, from its SDKs and from its service. */
#include "fuzz.h"

#include "http/envelope.h"
#include "http/gzip.h"
#include "http/multipart.h"
#include "provider/e2b/events.h"
#include "server/e2b/access.h"
#include "server/e2b/fields.h"
#include "server/e2b/filter.h"
#include "server/e2b/order.h"
#include "server/front/route.h"

#define MESSAGE_MAX 1024
#define INFLATED_MAX ((size_t)1 << 17)

static void check_wrapping(guint8 flags, const json_t *message)
{
    g_autoptr(GBytes) wrapped = envelope_wrap(flags, message);
    Reader in = {g_bytes_get_data(wrapped, NULL), g_bytes_get_size(wrapped)};
    g_autoptr(json_t) again = NULL;
    guint8 flags_again;
    g_assert_true(envelope_take(&in, G_MAXSIZE, &flags_again, &again, NULL));
    g_assert_true(!in.left && flags_again == flags);
    g_assert_cmpuint(json_object_size(again), ==, json_object_size(message));
}

/* Takes all that are whole. */
static bool take_envelopes(Buffer *held, GString *outcome)
{
    for (;;) {
        Reader in = reader_of(held);
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) message = NULL;
        guint8 flags;
        if (!explained(envelope_take(&in, MESSAGE_MAX, &flags, &message, &error), &error))
            return false;
        if (!message)
            return true;
        buffer_consume(held, held->size - in.left);
        check_wrapping(flags, message);
        g_autofree char *line = json_to_line(message);
        g_string_append_printf(outcome, "%u %s\n", flags, line);
    }
}

static void read_envelopes(Pieces *pieces, const void *variant, GString *outcome)
{
    auto_buffer Buffer held = {0};
    while (pieces_next(pieces)) {
        put_bytes(&held, pieces->bytes, pieces->size);
        if (!take_envelopes(&held, outcome)) {
            g_string_append(outcome, "refused");
            return;
        }
        g_assert_cmpuint(held.size, <, 5 + MESSAGE_MAX);
    }
}

static void check_events(Reader input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) output = events_output((const char *)input.at, input.left, &error);
    if (explained(output, &error))
        g_assert_cmpuint(output->len, <=, input.left);
}

static void try_envelopes(Reader input)
{
    g_string_free(same_however_cut(read_envelopes, input, NULL), TRUE);
    check_events(input);
}

/* One on each line, after its flags as a digit. They are put in envelopes here. */
static void try_events(Reader input)
{
    auto_buffer Buffer stream = {0};
    while (input.left) {
        Reader line = take_until(&input, '\n');
        uint32_t flags;
        if (!take_big_endian(&line, 1, &flags))
            continue;
        put_bytes(&stream, &(uint8_t){flags & 3}, 1);
        put_bytes(&stream, &(uint32_t){GUINT32_TO_BE(line.left)}, 4);
        put_bytes(&stream, line.at, line.left);
    }
    check_events(reader_of(&stream));
}

typedef struct {
    GString *outcome;
    bool is_in_part;
} Parts;

static bool begin_part(void *data, const char *name, const char *filename, GError **error)
{
    Parts *parts = data;
    g_assert_false(parts->is_in_part);
    parts->is_in_part = true;
    g_string_append_printf(parts->outcome, "<%s %s>", name, filename ? filename : "(none)");
    return true;
}

static bool take_content(void *data, const void *bytes, size_t size, GError **error)
{
    Parts *parts = data;
    g_assert_true(parts->is_in_part && size);
    g_string_append_len(parts->outcome, bytes, (gssize)size);
    return true;
}

static bool end_part(void *data, GError **error)
{
    Parts *parts = data;
    g_assert_true(parts->is_in_part);
    parts->is_in_part = false;
    g_string_append(parts->outcome, "</>");
    return true;
}

static void read_parts(Pieces *pieces, const void *content_type, GString *outcome)
{
    static const PartReader reader = {begin_part, take_content, end_part};
    Parts parts = {outcome};
    g_autoptr(GError) error = NULL;
    g_autoptr(Multipart) multipart = multipart_new(content_type, &reader, &parts, &error);
    bool is_fit = multipart;
    while (is_fit && pieces_next(pieces))
        is_fit = multipart_feed(multipart, pieces->bytes, pieces->size, &error);
    if (explained(is_fit && multipart_finish(multipart, &error), &error)) {
        g_assert_false(parts.is_in_part);
        g_string_append(outcome, "whole");
    }
}

/* The Content-Type on a line, and then the body. */
static void try_multipart(Reader input)
{
    g_autofree char *content_type = take_line(&input);
    g_string_free(same_however_cut(read_parts, input, content_type), TRUE);
}

static bool take_inflated(void *data, const void *bytes, size_t size, GError **error)
{
    GString *all = g_string_append_len(data, bytes, (gssize)size);
    return all->len <= INFLATED_MAX || fail(error, ERROR_TOO_LARGE, "it is too large");
}

/* How much had passed before a failure does depend on the pieces. */
static void inflate_all(Pieces *pieces, const void *variant, GString *outcome)
{
    g_autoptr(Inflater) inflater = inflater_new(take_inflated, outcome);
    g_autoptr(GError) error = NULL;
    bool is_fit = true;
    while (is_fit && pieces_next(pieces))
        is_fit = inflater_feed(inflater, pieces->bytes, pieces->size, &error);
    if (!explained(is_fit && inflater_finish(inflater, &error), &error))
        g_string_assign(outcome, "refused");
}

static void try_gzip(Reader input)
{
    g_string_free(same_however_cut(inflate_all, input, NULL), TRUE);
}

static void try_order(Reader input)
{
    g_autoptr(json_t) body = json_loadb((const char *)input.at, input.left, 0, NULL);
    g_autoptr(json_t) workspace = json_object(), term = json_object();
    g_autoptr(json_t) path = fields_path(json_object_get(body, "templateID"));
    g_autofree char *bytes = json_to_bytes(path);
    g_assert_true(*bytes == '/' && !strstr(bytes, "/../"));
    g_autoptr(GError) error = NULL;
    if (!json_is_object(body) || !explained(order_read(body, workspace, term, &error), &error))
        return;
    assert_sendable(workspace);
    g_assert_cmpint(json_get_integer(term, "seconds"), >, 0);
    if (json_is_false(json_object_get(body, "allow_internet_access")))
        g_assert_true(json_get_flag(workspace, "no_network"));
}

/* A list's target on a line, and then an Authorization header. */
static void try_query(Reader input)
{
    g_autofree char *target = take_line(&input), *login = text_of(input);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) query = route_query(target, NULL, &error);
    if (!explained(query, &error))
        return;
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "authorization", login);
    Visit visit = {.request = &(HttpRequest){"GET", target, headers}};
    explained(e2b_check_user(&(Inquiry){&visit, .query = query}, &error), &error);

    g_auto(Filter) filter = {0};
    if (!explained(filter_read(&filter, target, query, &error), &error))
        return;
    g_assert_true(filter.limit >= 1 && filter.limit <= 100);
    assert_sendable(filter.metadata);
    g_autoptr(json_t) sandbox =
        json_pack("{ss ss ss s{ss}}", "sandboxID", "a", "startedAt", "2030-01-01T00:00:00+00:00",
                  "state", "running", "metadata", "a", "b");
    g_assert_true(!filter_passes(&filter, sandbox) || json_object_size(filter.metadata) <= 1);
}

const Target e2b_target = {
    "e2b",
    2048,
    "http/envelope.c http/gzip.c http/multipart.c provider/e2b/events.c server/e2b/fields.c "
    "server/e2b/filter.c server/e2b/order.c",
    {
        {"envelopes", try_envelopes},
        {"events", try_events, true},
        {"multipart", try_multipart},
        {"gzip", try_gzip},
        {"order", try_order, true},
        {"query", try_query},
    },
};
