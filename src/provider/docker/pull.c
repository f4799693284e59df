#include "provider/docker/pull.h"

#include "base/child.h"
#include "base/files.h"
#include "base/variables.h"
#include "provider/docker/daemon.h"
#include "wire/tree.h"

#define HUB "https://index.docker.io/v1/"
#define TELLING_MS 2000
#define LINE_MAX_BYTES (1 << 20)

static char *registry_of(const char *image)
{
    g_autofree char *first = g_strndup(image, strcspn(image, "/"));
    bool is_host = strchr(image, '/') && (strpbrk(first, ".:") || g_str_equal(first, "localhost"));
    return is_host && !g_str_equal(first, "docker.io") ? g_steal_pointer(&first) : g_strdup(HUB);
}

static json_t *ask_helper(const char *helper, const char *registry, const char *const *variables,
                          const Wait *wait)
{
    g_autofree char *name = g_strconcat("docker-credential-", helper, NULL);
    g_autofree char *program = program_find(name, variable_get(variables, "PATH"));
    g_autoptr(GString) input = g_string_new(registry), output = g_string_new(NULL),
                       errors = g_string_new(NULL);
    ChildRun run = {input, output, errors};
    if (!program ||
        !child_run(&(ChildSpec){STRV(program, "get"), variables, NULL, {-1, -1, -1, -1}}, &run,
                   wait, NULL) ||
        run.status)
        return NULL;
    g_autoptr(json_t) answer = json_loads(output->str, 0, NULL);
    const char *user = json_get_string(answer, "Username"),
               *secret = json_get_string(answer, "Secret");
    return g_strcmp0(user, "<token>") == 0
               ? json_pack("{ss}", "identitytoken", secret)
               : json_pack("{ss ss}", "username", user, "password", secret);
}

static json_t *read_stored(const json_t *entry)
{
    const char *encoded = json_get_string(entry, "auth");
    gsize size = 0;
    g_autofree guchar *bytes = encoded ? g_base64_decode(encoded, &size) : NULL;
    g_autofree char *text = g_strndup(bytes ? (char *)bytes : "", size);
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    return parts[0] ? json_pack("{ss ss ss*}", "username", parts[0], "password", parts[1],
                                "identitytoken", json_get_string(entry, "identitytoken"))
                    : NULL;
}

/* Without one, a public image can still be pulled. */
static void add_login(Headers *headers, const char *const *variables, const char *image,
                      const Wait *wait)
{
    g_autofree char *registry = registry_of(image), *folder = daemon_settings_folder(variables);
    g_autofree char *file = g_build_filename(folder, "config.json", NULL);
    g_autoptr(json_t) settings = json_read_file(file, NULL);
    const char *helper = json_get_string(json_object_get(settings, "credHelpers"), registry);
    helper = helper ? helper : json_get_string(settings, "credsStore");
    g_autoptr(json_t) login =
        helper ? ask_helper(helper, registry, variables, wait)
               : read_stored(json_object_get(json_object_get(settings, "auths"), registry));
    if (json_object_set_new(login, "serveraddress", json_string(registry)))
        return;
    g_autofree char *text = json_to_line(login);
    g_autofree char *encoded = g_base64_encode((guchar *)text, strlen(text));
    headers_add(headers, "x-registry-auth",
                g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_'));
}

typedef struct {
    const char *image;
    const Progress *progress;
    GString *unread;
    json_t *layers; /* {ID: {current, total}} */
    gint64 tell_at;
} Pull;

static void tell(Pull *pull)
{
    guint64 done = 0, total = 0;
    for (void *each = json_object_iter(pull->layers); each;
         each = json_object_iter_next(pull->layers, each)) {
        done += (guint64)json_get_integer(json_object_iter_value(each), "current");
        total += (guint64)json_get_integer(json_object_iter_value(each), "total");
    }
    g_autofree char *done_text = g_format_size(done), *total_text = g_format_size(total);
    progress_tell(pull->progress, "Pulling %s: %s of %s.", pull->image, done_text, total_text);
    pull->tell_at = now_ms() + TELLING_MS;
}

/* A failure comes as a line too, under a status of 200. */
static bool take_line(Pull *pull, const json_t *line, GError **error)
{
    const char *id = json_get_string(line, "id"), *failure = json_get_string(line, "error");
    json_t *layer = id ? json_object_get(pull->layers, id) : NULL;
    if (layer && json_has_string(line, "status", "Download complete"))
        json_object_set(layer, "current", json_object_get(layer, "total"));
    if (id && json_has_string(line, "status", "Downloading")) {
        json_object_set(pull->layers, id, json_object_get(line, "progressDetail"));
        if (now_ms() >= pull->tell_at)
            tell(pull);
    }
    return !failure || fail(error, ERROR_FAILED, "%.600s", failure);
}

static bool on_body(void *data, const char *bytes, size_t size, GError **error)
{
    Pull *pull = data;
    GString *unread = g_string_append_len(pull->unread, bytes, (gssize)size);
    for (const char *end; (end = memchr(unread->str, '\n', unread->len));) {
        g_autoptr(json_t) line = json_loadb(unread->str, (size_t)(end - unread->str), 0, NULL);
        g_string_erase(unread, 0, end + 1 - unread->str);
        if (!take_line(pull, line, error))
            return false;
    }
    return unread->len < LINE_MAX_BYTES || fail(error, ERROR_FAILED, "its report has no end");
}

bool image_pull(const Service *daemon, const char *const *variables, const char *image,
                const Progress *progress, const Wait *wait, GError **error)
{
    /* With no tag, the daemon would pull every one. */
    bool has_tag = strpbrk(path_leaf(image), ":@") != NULL;
    g_autofree char *escaped = g_uri_escape_string(image, NULL, FALSE);
    g_autofree char *path =
        g_strconcat("/images/create?fromImage=", escaped, has_tag ? "" : "&tag=latest", NULL);
    g_autoptr(Headers) headers = headers_new();
    add_login(headers, variables, image, wait);
    g_autoptr(GString) unread = g_string_new(NULL);
    g_autoptr(json_t) layers = json_object();
    progress_tell(progress, "Pulling %s.", image);
    RestCall call = {"POST", path, .headers = headers, .on_body = on_body,
                     .data = &(Pull){image, progress, unread, layers}};
    return rest_call(daemon, &call, wait, NULL, error) ||
           fail_prefix(error, "cannot pull %s", image);
}
