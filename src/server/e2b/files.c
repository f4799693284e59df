#include "server/e2b/files.h"

#include "base/string_sets.h"
#include "http/gzip.h"
#include "http/multipart.h"
#include "sandbox/transfer.h"
#include "server/e2b/conduit.h"
#include "server/e2b/fields.h"
#include "server/front/answer.h"
#include "wire/tree.h"

#define FILES_MAX 10000
#define CHUNK (64 << 10)
#define METADATA_HEADERS "x-metadata-*"

/* Takes `given`. */
static Conduit *open_path(const Inquiry *inquiry, const char *operation, json_t *given,
                          GError **error)
{
    g_autoptr(json_t) owned = given;
    if (!fields_is_blank(owned))
        return conduit_open(inquiry, operation, json_pack("{so}", "path", fields_path(owned)),
                            error);
    fail(error, ERROR_INVALID, "\"path\" is missing");
    return NULL;
}

static json_t *path_in_query(const Inquiry *inquiry)
{
    json_t *path = json_object_get(inquiry->query, "path");
    return fields_is_blank(path) ? NULL : json_incref(path);
}

json_t *files_download(Inquiry *inquiry, GError **error)
{
    HttpRequest *request = inquiry->visit->request;
    g_autoptr(Conduit) conduit = open_path(inquiry, "file.read", path_in_query(inquiry), error);
    if (!conduit)
        return NULL;
    g_autoptr(Headers) headers = answer_headers("application/octet-stream");
    http_begin(request, 200, headers);
    const Wait wait = {NO_DEADLINE, request->hangup_fd};
    for (char chunk[CHUNK];;) {
        ssize_t got = io_read(conduit_stream(conduit), chunk, sizeof chunk, &wait);
        if (got == 0)
            return conduit_finish(conduit, error);
        if (got < 0 || !http_write(request, chunk, (size_t)got)) {
            fail(error, ERROR_CANCELLED, "the caller has gone");
            return NULL;
        }
    }
}

/* A piece goes through the inflater if there is one, then likewise the form, and to the file. */
typedef struct {
    Inquiry *inquiry;
    Inflater *inflater;
    Multipart *form;
    Conduit *file; /* NULL between files, and in a part that is none. */
    guint64 size;  /* Once inflated. */
    json_t *written;
} Upload;

static void upload_free(void *data)
{
    g_autofree Upload *upload = data;
    inflater_free(upload->inflater);
    multipart_free(upload->form);
    conduit_free(upload->file);
    json_decref(upload->written);
}

/* The query's path is what a signature covers, and so it prevails. */
static bool begin_file(void *data, const char *field, const char *filename, GError **error)
{
    Upload *upload = data;
    size_t count = json_array_size(upload->written);
    if (!g_str_equal(field, "file"))
        return true;
    g_autoptr(json_t) named = path_in_query(upload->inquiry);
    if (named && count)
        return fail(error, ERROR_INVALID, "with \"path\" in the query there can be only one file");
    if (count == FILES_MAX)
        return fail(error, ERROR_TOO_LARGE, "one request can have %d files", FILES_MAX);
    upload->file =
        open_path(upload->inquiry, "file.put",
                  named ? json_incref(named) : json_bytes(filename ? filename : ""), error);
    return upload->file != NULL;
}

static bool end_file(void *data, GError **error)
{
    Upload *upload = data;
    g_autoptr(Conduit) file = g_steal_pointer(&upload->file);
    g_autoptr(json_t) result = file ? conduit_finish(file, error) : NULL;
    const char *path = json_get_string(result, "path");
    if (result)
        json_array_append_new(upload->written, json_pack("{ss ss ss}", "name", path_leaf(path),
                                                         "type", "file", "path", path));
    return !file || result;
}

/* An operation that has stopped reading says why. */
static bool write_file(void *data, const void *bytes, size_t size, GError **error)
{
    Upload *upload = data;
    const Wait wait = {NO_DEADLINE, upload->inquiry->visit->request->hangup_fd};
    return !upload->file || io_write(conduit_stream(upload->file), bytes, size, &wait) ||
           (end_file(upload, error) && fail(error, ERROR_FAILED, "the file was cut short"));
}

static bool take_inflated(void *data, const void *bytes, size_t size, GError **error)
{
    Upload *upload = data;
    upload->size += size;
    if (upload->size > TRANSFER_BYTES_MAX)
        return fail(error, ERROR_TOO_LARGE, "one request can have %d GiB",
                    (int)(TRANSFER_BYTES_MAX >> 30));
    return upload->form ? multipart_feed(upload->form, bytes, size, error)
                        : write_file(upload, bytes, size, error);
}

static bool begin_upload(Inquiry *inquiry, GError **error)
{
    static const PartReader parts = {begin_file, write_file, end_file};
    const Visit *visit = inquiry->visit;
    const char *type = visit_header(visit, "content-type");
    const char *encoding = visit_header(visit, "content-encoding");
    g_autoptr(Headers) metadata = headers_select(visit->request->headers, STRV(METADATA_HEADERS));
    Upload *upload = inquiry->state = g_new(Upload, 1);
    *upload = (Upload){inquiry, .written = json_array()};
    inquiry->free_state = upload_free;
    if (g_hash_table_size(metadata))
        return fail_unsupported(error, "metadata on files");
    if (encoding && !g_ascii_strcasecmp(encoding, "gzip"))
        upload->inflater = inflater_new(take_inflated, upload);
    else if (encoding && g_ascii_strcasecmp(encoding, "identity") != 0)
        return fail_unsupported(error, "a Content-Encoding other than gzip");
    if (type && !g_ascii_strncasecmp(type, "multipart/", strlen("multipart/")))
        return (upload->form = multipart_new(type, &parts, upload, error)) != NULL;
    return begin_file(upload, "file", NULL, error);
}

bool files_take_upload(Inquiry *inquiry, const void *piece, size_t size, GError **error)
{
    if (!inquiry->state && !begin_upload(inquiry, error))
        return false;
    Upload *upload = inquiry->state;
    return upload->inflater ? inflater_feed(upload->inflater, piece, size, error)
                            : take_inflated(upload, piece, size, error);
}

json_t *files_end_upload(Inquiry *inquiry, GError **error)
{
    if (!inquiry->state && !begin_upload(inquiry, error))
        return NULL;
    Upload *upload = inquiry->state;
    if ((upload->inflater && !inflater_finish(upload->inflater, error)) ||
        !(upload->form ? multipart_finish(upload->form, error) : end_file(upload, error)))
        return NULL;
    return json_incref(upload->written);
}
