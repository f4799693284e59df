#include "repo/lfs_batch.h"

#include <fcntl.h>

#include "http/client.h"
#include "repo/lfs.h"
#include "wire/scope.h"

#define MEDIA_TYPE "application/vnd.git-lfs+json"
#define OBJECTS_AT_ONCE 100
#define ANSWER_MAX ((size_t)4 << 20)
#define REDIRECTS_MAX 5
#define CHUNK_SIZE (64 << 10)
#define STALLED_MS 120000
#define UPLOAD_TIMEOUT_MS (30 * 60 * 1000)

typedef struct {
    const Remote *remote;
    const char *store, *scratch;
    HttpClient *client;
    Route *route;
} Batch;

static void batch_clear(Batch *batch)
{
    http_client_free(batch->client);
    route_unref(batch->route);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

/* Given the object, and what the server says to do with it. */
typedef bool Mover(Batch *batch, const json_t *object, const json_t *actions, GError **error);

static char *basic_login(const Remote *remote)
{
    g_autofree char *pair = g_strconcat(remote_user(remote), ":", remote->token, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return g_strconcat("Basic ", encoded, NULL);
}

/* Those that the server asks for, and the token if the address is the remote's own. */
static Headers *headers_for(const Remote *remote, const json_t *action, const char *type)
{
    Headers *headers = headers_new();
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(action, "header"), name, value) {
        if (json_is_string(value))
            headers_add(headers, name, json_string_value(value));
    }
    g_autofree char *own = g_strdup_printf("%s://%s/", remote->url->scheme, remote->url->host);
    g_autofree char *login = remote->token ? basic_login(remote) : NULL;
    const char *const usual[][2] = {
        {"authorization", g_str_has_prefix(json_get_string(action, "href"), own) ? login : NULL},
        {"content-type", type},
        {"accept", g_strcmp0(type, MEDIA_TYPE) == 0 ? type : NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        if (usual[i][1] && !headers_get(headers, usual[i][0]))
            headers_add(headers, usual[i][0], usual[i][1]);
    return headers;
}

/* `call` needs only its body and its method. */
static bool ask(Batch *batch, const json_t *action, HttpCall call, const char *type, GError **error)
{
    const Access *access = &batch->remote->access;
    call.url = json_get_string(action, "href");
    if (!call.url)
        return fail(error, ERROR_FAILED, "its server gave no address for an object");
    g_autoptr(Headers) headers = call.headers = headers_for(batch->remote, action, type);
    Way way = {access->warrant->proxy, batch->route->certificates};
    call.way = &way;
    Wait wait = wait_within(access->wait, call.method ? UPLOAD_TIMEOUT_MS : STALLED_MS);
    g_autoptr(GError) cause = NULL;
    return http_client_send(batch->client, &call, &wait, &cause) ||
           (access->warrant->check_proxy(access->warrant, error) && fail_with(error, &cause));
}

static bool check_status(const Batch *batch, GError **error)
{
    unsigned status = http_client_status(batch->client);
    return status / 100 == 2 ||
           fail(error, status == 401 || status == 403 ? ERROR_FORBIDDEN : ERROR_FAILED,
                "its server answered with status %u", status);
}

static ssize_t read_chunk(Batch *batch, char chunk[CHUNK_SIZE], GError **error)
{
    Wait wait = wait_within(batch->remote->access.wait, STALLED_MS);
    return http_client_read(batch->client, chunk, CHUNK_SIZE, &wait, error);
}

/* Returns the answer's body. */
static GString *post(Batch *batch, const json_t *action, const json_t *message, GError **error)
{
    g_autofree char *text = json_to_line(message);
    GByteArray body = {(guint8 *)text, (guint)strlen(text)};
    g_autoptr(GString) answer = g_string_new(NULL);
    char chunk[CHUNK_SIZE];
    ssize_t got = -1;
    if (ask(batch, action, (HttpCall){.body = &body}, MEDIA_TYPE, error) &&
        check_status(batch, error))
        while (answer->len < ANSWER_MAX && (got = read_chunk(batch, chunk, error)) > 0)
            g_string_append_len(answer, chunk, got);
    http_client_finish(batch->client);
    return got < 0 ? NULL : g_steal_pointer(&answer);
}

/* The server's headers are for the address that it gave, and for no other. */
static bool get(Batch *batch, const json_t *given, GError **error)
{
    g_autoptr(json_t) action = json_incref((json_t *)given);
    for (int left = REDIRECTS_MAX; ask(batch, action, (HttpCall){0}, NULL, error); left--) {
        const char *location = headers_get(http_client_headers(batch->client), "location");
        if (http_client_status(batch->client) / 100 != 3 || !location || !left)
            return check_status(batch, error);
        g_autofree char *next = g_uri_resolve_relative(json_get_string(action, "href"), location,
                                                       G_URI_FLAGS_ENCODED, NULL);
        json_decref(action);
        action = json_pack("{so}", "href", json_text(next));
    }
    return false;
}

static bool receive(Batch *batch, const json_t *object, int fd, GError **error)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    json_int_t left = json_get_integer(object, "size");
    char chunk[CHUNK_SIZE];
    ssize_t got;
    while ((got = read_chunk(batch, chunk, error)) > 0 && (left -= got) >= 0) {
        g_checksum_update(sum, (guchar *)chunk, got);
        if (!io_write(fd, chunk, (size_t)got, &wait_forever))
            return fail_errno(error, "cannot write an object");
    }
    return got >= 0 && ((!left && json_has_string(object, "oid", g_checksum_get_string(sum))) ||
                        fail(error, ERROR_FAILED, "its server sent other content for an object"));
}

static bool download(Batch *batch, const json_t *object, const json_t *actions, GError **error)
{
    g_autofree char *file = g_build_filename(batch->scratch, "object", NULL);
    auto_close int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (fd >= 0 || fail_errno(error, "cannot write an object")) &&
           get(batch, json_object_get(actions, "download"), error) &&
           receive(batch, object, fd, error) &&
           lfs_add(batch->store, json_get_string(object, "oid"), file, error);
}

static bool upload(Batch *batch, const json_t *object, const json_t *actions, GError **error)
{
    const json_t *put = json_object_get(actions, "upload"),
                 *verify = json_object_get(actions, "verify");
    if (!put)
        return true; /* The server has it. */
    if (json_get_integer(object, "size") > G_MAXUINT)
        return fail(error, ERROR_TOO_LARGE, "an object has 4 GiB or more");
    g_autofree char *path = lfs_object_path(batch->store, json_get_string(object, "oid"));
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return false;
    GByteArray body = {(guint8 *)g_mapped_file_get_contents(file),
                       (guint)g_mapped_file_get_length(file)};
    bool was_put = ask(batch, put, (HttpCall){.body = &body, .method = "PUT"},
                       "application/octet-stream", error) &&
                   check_status(batch, error);
    http_client_finish(batch->client);
    g_autoptr(GString) answer = was_put && verify ? post(batch, verify, object, error) : NULL;
    return was_put && (!verify || answer);
}

static const json_t *find_object(const json_t *answer, const json_t *object)
{
    const json_t *all = json_object_get(answer, "objects");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (json_has_string(json_array_get(all, i), "oid", json_get_string(object, "oid")))
            return json_array_get(all, i);
    return NULL;
}

static bool move_some(Batch *batch, const char *operation, Mover *move, json_t *objects,
                      guint *refused, GError **error)
{
    const Url *url = batch->remote->url;
    g_autoptr(json_t) endpoint = json_pack(
        "{so}", "href",
        json_sprintf("%s://%s/%s.git/info/lfs/objects/batch", url->scheme, url->host, url->path));
    g_autoptr(json_t) request =
        json_pack("{ss s[s] sO}", "operation", operation, "transfers", "basic", "objects", objects);
    g_autoptr(GString) text = post(batch, endpoint, request, error);
    g_autoptr(json_t) answer = text ? json_loadb(text->str, text->len, 0, NULL) : NULL;
    for (size_t i = 0; text && i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i), *said = find_object(answer, object);
        if (!said || json_is_object(json_object_get(said, "error")))
            ++*refused;
        else if (!move(batch, object, json_object_get(said, "actions"), error))
            return false;
    }
    return text != NULL;
}

static bool move_all(Batch *batch, const char *operation, Mover *move, const json_t *objects,
                     GError **error)
{
    batch->client = http_client_new();
    batch->route = route_new(batch->remote->access.variables);
    guint refused = 0;
    bool is_well = true;
    for (size_t at = 0; is_well && at < json_array_size(objects); at += OBJECTS_AT_ONCE) {
        g_autoptr(json_t) some = json_array();
        for (size_t i = at; i < at + OBJECTS_AT_ONCE; i++)
            json_array_append(some, json_array_get(objects, i));
        is_well = move_some(batch, operation, move, some, &refused, error);
    }
    return (is_well && (!refused || fail(error, ERROR_NOT_FOUND,
                                         "its server lacks or refuses %u of them", refused))) ||
           fail_prefix(error, "cannot %s the LFS objects of %s", operation,
                       batch->remote->url->text);
}

bool lfs_batch_download(const Remote *remote, const json_t *objects, const char *store,
                        const char *scratch, GError **error)
{
    g_auto(Batch) batch = {remote, store, scratch};
    return move_all(&batch, "download", download, objects, error);
}

bool lfs_batch_upload(const Remote *remote, const json_t *objects, const char *store,
                      GError **error)
{
    g_auto(Batch) batch = {remote, store};
    return move_all(&batch, "upload", upload, objects, error);
}
